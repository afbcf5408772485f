/** Lines as bytes. Each ends in a line feed, so that packs can be joined as they are. */

export function joinLines(lines: string[]): string {
  return [...lines, ""].join("\n");
}

export function unpackLines(packed: Buffer): string[] {
  return packed.toString().split("\n").slice(0, -1);
}
