import { readSync } from "node:fs";
import { PAGE_BYTES } from "../protocol/sql.js";

/** Room for one page, seen as bytes and as 32-bit words. */
export class Page {
  readonly words = new Int32Array(PAGE_BYTES / 4);
  readonly bytes = Buffer.from(this.words.buffer);

  /** What lies past the end of the file reads as zeros, as it does for SQLite. */
  read(descriptor: number, position: number): this {
    const length = readSync(descriptor, this.bytes, 0, PAGE_BYTES, position);
    if (length < PAGE_BYTES) this.bytes.fill(0, length);
    return this;
  }
}

export function pagePosition(number: number): number {
  return (number - 1) * PAGE_BYTES;
}
