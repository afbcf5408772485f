/**
 * The tail's rows on disk. Each is cut into slots that fill a page, and a slot that is no longer
 * needed is written over. SQLite then touches no other page, where an insert and a delete would
 * double what a commit writes.
 *
 * A slot's copy in memory is reused with it. Records wait there for their fold: as strings or in
 * new buffers, they would keep the garbage collector busy.
 */
import type { Database } from "./driver.js";
import type { AfterCommit } from "./group-commit.js";

/** Just under what a page of the database holds without overflowing. */
export const SLOT_BYTES = 8144;

/** Where a slot's header has its fields. They are in the blob, so that its size never changes. */
const ROW = 0;
const FIRST_NEEDED_ROW = 6;
const OFFSET = 12;
const ROW_LENGTH = 18;
const FIELD_BYTES = 6;
const HEADER_BYTES = 24;
const BODY_BYTES = SLOT_BYTES - HEADER_BYTES;

const scratch = Buffer.alloc(SLOT_BYTES);

interface Slot {
  ref: number;
  row: number;
  copy?: Buffer;
}

/** Gives a stretch of a row, in pieces that are good for as long as the row is needed. */
export type RowView = (start: number, end: number) => Buffer[];

export function slotsFor(body: Uint8Array): number {
  return Math.ceil(body.length / BODY_BYTES);
}

export class TailSlots {
  /** The last row always stays, so numbers are never reused. */
  lastRow = 0;
  readonly #database: Database;
  readonly #maxSpareCount: number;
  /** In the order in which they were written. */
  readonly #slots: Slot[] = [];
  /** How many of them, at the front, are known not to be needed. */
  #spareCount = 0;
  #lastRef = 0;

  constructor(database: Database, maxSpareBytes: number) {
    this.#database = database;
    this.#maxSpareCount = Math.ceil(maxSpareBytes / SLOT_BYTES);
  }

  /** The earliest row of which anything is left, whether it is needed or not. */
  get oldestRow(): number {
    return this.#slots[0]?.row ?? Infinity;
  }

  get size(): number {
    return this.#slots.length * SLOT_BYTES;
  }

  /** Call it once, first. It gives the rows that were needed at the last write, in order. */
  recover(): Map<number, Buffer> {
    const stored = this.#database.all<{ ref: number; header: Uint8Array }>(
      `SELECT ref, substr(body, 1, ${HEADER_BYTES}) AS header FROM tail ORDER BY header`,
    );
    const last = stored.at(-1)?.header;
    const rows = new Map<number, Buffer>();
    for (const { ref, header } of stored) {
      const row = (this.lastRow = readField(header, ROW));
      this.#slots.push({ ref, row });
      this.#lastRef = Math.max(this.#lastRef, ref);
      if (row < readField(last!, FIRST_NEEDED_ROW)) continue;
      if (!rows.has(row)) rows.set(row, Buffer.alloc(readField(header, ROW_LENGTH)));
      this.#read(ref).copy(rows.get(row)!, readField(header, OFFSET), HEADER_BYTES);
    }
    return rows;
  }

  /**
   * Adds the next row, over those before `firstNeededRow` as far as they go. Of what is then left
   * of them, it deletes up to `erase.bytes` that are not after `erase.row`, or are too many to keep.
   */
  write(
    body: Buffer,
    firstNeededRow: number,
    erase: { row: number; bytes: number },
    afterCommit: AfterCommit,
  ): RowView {
    const row = this.lastRow + 1;
    const spareCount = this.#firstFrom(firstNeededRow, this.#spareCount);
    // The latest are reused first, so that few pages take turns and a checkpoint has little to copy.
    const firstReused = Math.max(0, spareCount - slotsFor(body));
    const slots = this.#slots.slice(firstReused, spareCount);
    while (slots.length < slotsFor(body)) slots.push({ ref: ++this.#lastRef, row });
    const unwanted = Math.max(this.#firstFrom(erase.row + 1), firstReused - this.#maxSpareCount);
    const erased = this.#slots.slice(0, Math.min(unwanted, firstReused, erase.bytes / SLOT_BYTES));
    for (const { ref } of erased) this.#database.run("DELETE FROM tail WHERE ref = ?", ref);

    scratch.writeUIntBE(row, ROW, FIELD_BYTES);
    scratch.writeUIntBE(firstNeededRow, FIRST_NEEDED_ROW, FIELD_BYTES);
    scratch.writeUIntBE(body.length, ROW_LENGTH, FIELD_BYTES);
    slots.forEach(({ ref }, index) => {
      scratch.writeUIntBE(index * BODY_BYTES, OFFSET, FIELD_BYTES);
      scratch.fill(0, HEADER_BYTES + body.copy(scratch, HEADER_BYTES, index * BODY_BYTES));
      this.#database.run("INSERT OR REPLACE INTO tail (ref, body) VALUES (?, ?)", ref, scratch);
    });

    afterCommit(() => {
      this.lastRow = row;
      this.#slots.splice(firstReused, spareCount - firstReused);
      this.#slots.splice(0, erased.length);
      this.#spareCount = firstReused - erased.length;
      slots.forEach((slot, index) => {
        slot.row = row;
        body.copy((slot.copy ??= Buffer.alloc(BODY_BYTES)), 0, index * BODY_BYTES);
        this.#slots.push(slot);
      });
    });
    return viewOf(slots);
  }

  /** The index of the first slot of this row or a later one. */
  #firstFrom(row: number, index = 0): number {
    while ((this.#slots[index]?.row ?? Infinity) < row) index++;
    return index;
  }

  #read(ref: number): Buffer {
    const sql = "SELECT body FROM tail WHERE ref = ?";
    return Buffer.from(this.#database.get<{ body: Uint8Array }>(sql, ref)!.body);
  }
}

/** A closure made in `write` would also hold on to the row's body. */
function viewOf(slots: Slot[]): RowView {
  return (start, end) => {
    const pieces: Buffer[] = [];
    for (let index = Math.floor(start / BODY_BYTES); index * BODY_BYTES < end; index++) {
      const offset = index * BODY_BYTES;
      pieces.push(slots[index]!.copy!.subarray(Math.max(0, start - offset), end - offset));
    }
    return pieces;
  };
}

function readField(header: Uint8Array, offset: number): number {
  return Buffer.from(header).readUIntBE(offset, FIELD_BYTES);
}
