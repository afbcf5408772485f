/** By the numbers alone. `localeCompare` would do it, but takes milliseconds to load its collator. */
export function isOlder(version: string, than: string): boolean {
  const numbers = version.split(".").map((part) => parseInt(part));
  const differences = than.split(".").map((part, index) => (numbers[index] ?? 0) - Number(part));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}
