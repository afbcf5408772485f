import { readSync } from "node:fs";
import { crc32 } from "node:zlib";
import { PAGE_BYTES } from "../protocol/sql.js";

/** Room for one page, seen as bytes and as 32-bit words. */
export class Page {
  readonly words = new Int32Array(PAGE_BYTES / 4);
  readonly bytes = Buffer.from(this.words.buffer);
  #crc: number | undefined;

  /** Kept until the next `read` or `copy`, so `bytes` must not be changed in between. */
  get crc(): number {
    return (this.#crc ??= crc32(this.bytes));
  }

  copy(source: Page): void {
    this.words.set(source.words);
    this.#crc = source.#crc;
  }

  /** What lies past the end of the file reads as zeros, as it does for SQLite. */
  read(descriptor: number, position: number): this {
    const length = readSync(descriptor, this.bytes, 0, PAGE_BYTES, position);
    if (length < PAGE_BYTES) this.bytes.fill(0, length);
    this.#crc = undefined;
    return this;
  }
}

export function pagePosition(number: number): number {
  return (number - 1) * PAGE_BYTES;
}
