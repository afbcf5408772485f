/**
 * A record or snapshot that would take long to write in one piece is kept as a blob, which is
 * written and read in steps. A *stub* stands in its place, in the tail, a segment or a snapshot's row.
 */
import { pointAfter } from "../appends.js";
import { isLongText } from "../bulk.js";
import type { Append, LogPoint, Segment, Snapshot } from "../store.js";
import { readBlob } from "./blobs.js";
import { type Database, blobText } from "./driver.js";

/** After the text's first character, which tells an event from a private record. No JSON is like it. */
const STUB_MARK = "#";

/** Unlike the id of a file's blob, these are not in quotes. */
const recordBlob = (position: number): string => `record ${position}`;
const snapshotBlob = (position: number): string => `snapshot ${position}`;

function isStub(text: string): boolean {
  return text.length === 2 && text[1] === STUB_MARK;
}

/** Gives the append with stubs, and each text that they stand for with the stored id of its blob. */
export function withStubs(append: Append): { append: Append; texts: [id: string, text: string][] } {
  const texts: [string, string][] = [];
  const shorten = (text: string, id: string): string => {
    if (!isLongText(text)) return text;
    texts.push([id, text]);
    return text[0] + STUB_MARK;
  };
  const { start, snapshot } = append;
  const records = append.records.map((record, index) =>
    shorten(record, recordBlob(start.position + index)),
  );
  const short = snapshot && {
    at: snapshot.at,
    body: shorten(snapshot.body, snapshotBlob(snapshot.at.position)),
  };
  return { append: { ...append, records, snapshot: short }, texts };
}

/** Reads of one branch. Each gives nothing if the branch is deleted meanwhile. */
export class LongTexts {
  constructor(
    private readonly database: Database,
    private readonly branchRef: number,
  ) {}

  get hasRecords(): boolean {
    const sql = "SELECT 1 FROM blobs WHERE branch = ? AND id GLOB 'record *'";
    return this.database.get(sql, this.branchRef) !== undefined;
  }

  async whole(snapshot: Snapshot | undefined): Promise<Snapshot | undefined> {
    if (!snapshot || !isStub(snapshot.body)) return snapshot;
    const body = await this.#read(snapshotBlob(snapshot.at.position));
    return body === undefined ? undefined : { at: snapshot.at, body };
  }

  /**
   * Where there are stubs, a read shrinks to the long record at `position`, or else to the short
   * ones around it. So it never holds more than one long record.
   */
  async around(position: number, segments: Segment[]): Promise<Segment[]> {
    if (!segments.some(({ records }) => records.some(isStub))) return segments;
    const first = segments[0]!.start;
    const all = segments.flatMap(({ records }) => records);
    const at = Math.min(Math.max(0, position - first.position), all.length - 1);
    if (isStub(all[at]!)) {
      const start = pointAfter(first, all.slice(0, at));
      const record = await this.#read(recordBlob(start.position));
      return record === undefined ? [] : [{ start, records: [record] }];
    }
    const from = all.slice(0, at).findLastIndex(isStub) + 1;
    const rest = all.slice(from);
    const end = rest.findIndex(isStub);
    const records = end === -1 ? rest : rest.slice(0, end);
    return [{ start: pointAfter(first, all.slice(0, from)), records }];
  }

  async #read(id: string): Promise<string | undefined> {
    const bytes = await readBlob(this.database, this.branchRef, id);
    return bytes && blobText(bytes);
  }
}

/** Where to start reading for an event of this segment, so that no earlier long record is read. */
export function startPastStubs({ start, records }: Segment, sequenceNumber: number): LogPoint {
  let found = start;
  let point = start;
  for (const record of records) {
    point = pointAfter(point, [record]);
    if (point.sequence >= sequenceNumber) break;
    if (isStub(record)) found = point;
  }
  return found;
}
