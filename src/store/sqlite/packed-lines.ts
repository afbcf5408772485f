/** Lines as bytes. Each ends in a line feed, so that packs can be joined as they are. */
import { blobText } from "./driver.js";

export function joinLines(lines: string[]): string {
  return [...lines, ""].join("\n");
}

export function unpackLines(packed: Uint8Array): string[] {
  return blobText(packed).split("\n").slice(0, -1);
}
