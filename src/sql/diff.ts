/**
 * A diff is a series of pages. Each has its number (4 bytes) and a count of ranges (2), and each
 * range has its offset (2), its length (2) and its new bytes.
 */
import { PAGE_BYTES } from "../protocol/sql.js";
import type { Page } from "./page.js";

const PAGE_HEADER_BYTES = 6;
const RANGE_HEADER_BYTES = 4;
const WORDS = PAGE_BYTES / 4;

const scratch = Buffer.alloc(2 * PAGE_BYTES);

/** One page's part of a diff, or nothing if the page is the same. */
export function diffPage(number: number, before: Page, after: Page): Buffer | undefined {
  const old = before.words;
  const { words, bytes } = after;
  let length = PAGE_HEADER_BYTES;
  let ranges = 0;
  for (let word = 0; word < WORDS; word++) {
    if (words[word] === old[word]) continue;
    const start = word * 4;
    // One unchanged word costs no more than the header of another range.
    while (word < WORDS && (words[word] !== old[word] || differsAt(word + 1, words, old))) word++;
    length = scratch.writeUInt16BE(start, length);
    length = scratch.writeUInt16BE(word * 4 - start, length);
    length += bytes.copy(scratch, length, start, word * 4);
    ranges++;
  }
  if (ranges === 0) return undefined;
  scratch.writeUInt32BE(number, 0);
  scratch.writeUInt16BE(ranges, 4);
  return Buffer.from(scratch.subarray(0, length));
}

function differsAt(word: number, words: Int32Array, old: Int32Array): boolean {
  return word < WORDS && words[word] !== old[word];
}

/** Changes the bytes that `pageAt` gives for each page in the diff. */
export function applyDiff(diff: Buffer, pageAt: (number: number) => Buffer): void {
  for (let position = 0; position < diff.length;) {
    const page = pageAt(diff.readUInt32BE(position));
    const ranges = diff.readUInt16BE(position + 4);
    position += PAGE_HEADER_BYTES;
    for (let range = 0; range < ranges; range++) {
      const offset = diff.readUInt16BE(position);
      const start = position + RANGE_HEADER_BYTES;
      position = start + diff.readUInt16BE(position + 2);
      diff.copy(page, offset, start, position);
    }
  }
}
