import { READ_BYTES, isEventRecord, type LogPoint } from "../store.js";
import type { TailEntry } from "./tail-row.js";

/** Records that will be one segment. Each text holds one or more, joined by line feeds. */
export interface UnfoldedSegment {
  start: LogPoint;
  texts: string[];
  size: number;
}

export function pointAfter(start: LogPoint, records: string[]): LogPoint {
  let { sequence } = start;
  for (const record of records) if (isEventRecord(record)) sequence++;
  return { position: start.position + records.length, sequence };
}

/** What the tail holds for one branch, kept in memory so that the tail is read only at start-up. */
export class Unfolded {
  /** The first tail row that holds any of this. */
  readonly firstRow: number;
  /** How many bytes had been written to the tail before that row. */
  readonly tailOffset: number;
  readonly segments: UnfoldedSegment[] = [];
  readonly marks = new Map<string, string>();
  /** Each text holds one or more lines. */
  journal: string[] = [];
  /** Whether `journal` replaces the folded lines, or follows them. */
  resetsJournal = false;
  #journalSize = 0;
  #logSize = 0;

  constructor(firstRow: number, tailOffset: number) {
    this.firstRow = firstRow;
    this.tailOffset = tailOffset;
  }

  /** Roughly how many bytes a fold would write, before compression. */
  get size(): number {
    return this.#logSize + this.#journalSize;
  }

  add(start: LogPoint, entry: TailEntry): void {
    if (entry.records.length > READ_BYTES) this.#addEachRecord(start, entry.records);
    else if (entry.records !== "") this.#addRecords(start, entry.records);

    if (entry.resetsJournal) {
      this.resetsJournal = true;
      this.journal = [];
      this.#journalSize = 0;
    }
    if (entry.journal !== "") {
      this.journal.push(entry.journal);
      this.#journalSize += entry.journal.length;
    }

    for (const [name, value] of entry.marks) {
      this.marks.set(name, value);
      this.#logSize += name.length + value.length;
    }
  }

  #addEachRecord(start: LogPoint, text: string): void {
    let point = start;
    for (const record of text.split("\n")) {
      this.#addRecords(point, record);
      point = pointAfter(point, [record]);
    }
  }

  #addRecords(start: LogPoint, text: string): void {
    const size = text.length + 1;
    const last = this.segments.at(-1);
    if (last && last.size + size <= READ_BYTES) {
      last.texts.push(text);
      last.size += size;
    } else {
      this.segments.push({ start, texts: [text], size });
    }
    this.#logSize += size;
  }
}
