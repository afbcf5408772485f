import { pointAfter } from "../appends.js";
import { READ_BYTES, type LogPoint } from "../store.js";
import { unpackLines } from "./packed-lines.js";
import type { TailEntry } from "./tail-row.js";
import type { RowView } from "./tail-slots.js";

/** Packed lines in a row of the tail. */
interface Stretch {
  row: RowView;
  from: number;
  to: number;
}

/** Records that will be one segment. */
export interface UnfoldedSegment {
  start: LogPoint;
  stretches: Stretch[];
  size: number;
}

/** The packed lines of these stretches, in pieces. */
export function piecesOf(stretches: Stretch[]): Buffer[] {
  return stretches.flatMap(({ row, from, to }) => row(from, to));
}

/** The journal is its first `start` folded lines, then `lines`. */
export class UnfoldedJournal {
  /** How many lines are on disk, with any that have since been cut. */
  readonly foldedLength: number;
  start: number;
  readonly lines: string[] = [];
  size = 0;

  constructor(foldedLength: number) {
    this.foldedLength = foldedLength;
    this.start = foldedLength;
  }

  get length(): number {
    return this.start + this.lines.length;
  }

  cut(length: number): void {
    this.start = Math.min(this.start, length);
    for (const line of this.lines.splice(length - this.start)) this.size -= line.length;
  }

  add(line: string): void {
    this.lines.push(line);
    this.size += line.length;
  }
}

/** What the tail holds for one branch, kept in memory so that the tail is read only at start-up. */
export class Unfolded {
  /** The first tail row that holds any of this. */
  readonly firstRow: number;
  /** How many bytes had been written to the tail before that row. */
  readonly tailOffset: number;
  readonly segments: UnfoldedSegment[] = [];
  readonly marks = new Map<string, string>();
  readonly journal: UnfoldedJournal;
  #logSize = 0;

  constructor(firstRow: number, tailOffset: number, journalLength: number) {
    this.firstRow = firstRow;
    this.tailOffset = tailOffset;
    this.journal = new UnfoldedJournal(journalLength);
  }

  /** Roughly how many bytes a fold would write, before compression. */
  get size(): number {
    return this.#logSize + this.journal.size;
  }

  add(start: LogPoint, entry: TailEntry, row: RowView): void {
    const [from, to] = entry.records;
    if (to - from > READ_BYTES) this.#addEachRecord(start, { row, from, to });
    else if (to > from) this.#addRecords(start, { row, from, to });

    if (entry.keep !== null) this.journal.cut(entry.keep);
    for (const line of entry.journal) this.journal.add(line);

    for (const [name, value] of entry.marks) {
      this.marks.set(name, value);
      this.#logSize += name.length + value.length;
    }
  }

  #addEachRecord(start: LogPoint, stretch: Stretch): void {
    let point = start;
    let { from } = stretch;
    for (const record of unpackLines(Buffer.concat(piecesOf([stretch])))) {
      const to = from + Buffer.byteLength(record) + 1;
      this.#addRecords(point, { row: stretch.row, from, to });
      point = pointAfter(point, [record]);
      from = to;
    }
  }

  #addRecords(start: LogPoint, stretch: Stretch): void {
    const size = stretch.to - stretch.from;
    const last = this.segments.at(-1);
    if (last && last.size + size <= READ_BYTES) {
      last.stretches.push(stretch);
      last.size += size;
    } else {
      this.segments.push({ start, stretches: [stretch], size });
    }
    this.#logSize += size;
  }
}
