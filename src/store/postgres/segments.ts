/** A branch's records, in consecutive rows. packer.ts merges and compresses them. */
import { inflateRawSync } from "node:zlib";
import { quote } from "../names.js";
import { READ_BYTES, isEventRecord, type LogPoint, type Segment } from "../store.js";
import { refOfKey } from "./branches.js";
import type { Query } from "./database.js";
import { bounded, byGivenRow, given, raw, sql, type Sql } from "./sql.js";

export interface SegmentRow<Body> extends LogPoint {
  records: number;
  events: number;
  /** Of its text, with a line feed after each record. */
  size: number;
  body: Body;
}

export type StoredSegment = SegmentRow<Buffer> & { n: number; is_packed: boolean };
export type LogPlace = [key: string, position: number];

export const SEGMENT_COLUMNS = raw("position, sequence, records, events, size, is_packed, body");

/** As few rows as a read's size allows. */
export function looseSegments(start: LogPoint, records: string[]): SegmentRow<string>[] {
  const rows: SegmentRow<string>[] = [];
  let { position, sequence } = start;
  let row: SegmentRow<string> | undefined;
  for (const record of records) {
    if (row && row.size + record.length < READ_BYTES) {
      row.body += `\n${record}`;
    } else {
      rows.push((row = { position, sequence, records: 0, events: 0, size: 0, body: record }));
    }
    const events = Number(isEventRecord(record));
    row.records++;
    row.events += events;
    row.size += record.length + 1;
    position++;
    sequence += events;
  }
  return rows;
}

export function readFrom(query: Query, places: LogPlace[]): Promise<Segment[][]> {
  const first = sql`
    position >= coalesce((
      SELECT max(position) FROM segments WHERE branch = log.ref AND position <= log.place), 0)
    AND position + records > log.place ORDER BY position`;
  return read(query, places, first, sql`position = walk.position + walk.records`);
}

export function readBefore(query: Query, places: LogPlace[]): Promise<Segment[][]> {
  const last = sql`position < log.place ORDER BY position DESC`;
  return read(query, places, last, sql`position < walk.position ORDER BY position DESC`);
}

/** Steps from row to row, so that it touches none beyond the size of a read. */
async function read(query: Query, places: LogPlace[], first: Sql, next: Sql): Promise<Segment[][]> {
  const wanted = places.map(([key, place]) => ({ key: quote(key), place: bounded(place) }));
  const rows = await query<StoredSegment>(sql`
    SELECT n, found.* FROM ${given({ key: "text", place: "int8" }, wanted)},
    LATERAL (SELECT ref, place FROM branches WHERE key = given.key LIMIT 1) AS log,
    LATERAL (
      WITH RECURSIVE walk AS (
        (SELECT ${SEGMENT_COLUMNS}, size AS total FROM segments
         WHERE branch = log.ref AND ${first} LIMIT 1)
        UNION ALL
        SELECT step.*, total + step.size FROM walk, LATERAL (
          SELECT ${SEGMENT_COLUMNS} FROM segments WHERE branch = log.ref AND ${next} LIMIT 1) AS step
        WHERE total + step.size <= ${READ_BYTES})
      SELECT ${SEGMENT_COLUMNS} FROM walk) AS found`);
  return byGivenRow(places.length, rows).map((found) =>
    found.sort((a, b) => a.position - b.position).map(toSegment),
  );
}

/** Only packed segments are indexed by sequence. The few loose ones after them are passed over. */
export async function locate(
  query: Query,
  key: string,
  sequenceNumber: number,
): Promise<LogPoint | undefined> {
  const wanted = bounded(sequenceNumber);
  const [start] = await query<LogPoint>(sql`
    SELECT position, sequence FROM segments
    WHERE branch = ${refOfKey(key)} AND sequence + events >= ${wanted} AND position >= coalesce((
      SELECT position FROM segments
      WHERE branch = ${refOfKey(key)} AND is_packed AND sequence < ${wanted}
      ORDER BY sequence DESC, position DESC LIMIT 1), 0)
    ORDER BY position LIMIT 1`);
  return start && start.sequence < sequenceNumber ? start : undefined;
}

export function textOf({ is_packed, body }: StoredSegment): Buffer {
  return is_packed ? inflateRawSync(body) : body;
}

function toSegment(stored: StoredSegment): Segment {
  const { position, sequence } = stored;
  return { start: { position, sequence }, records: textOf(stored).toString().split("\n") };
}
