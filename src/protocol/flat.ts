/**
 * Concatenates into one block of memory. A template gives a rope instead, and `JSON.stringify` takes
 * twice as long over any value that holds one. It is for the ids and keys that every turn writes out.
 */
export function flat(...parts: (string | number | bigint)[]): string {
  return parts.join("");
}
