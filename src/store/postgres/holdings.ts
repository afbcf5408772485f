/** Reads what appends have stored beside a branch's records. */
import { quote, unquote } from "../names.js";
import type { ByteRange, LogPoint, Page, Snapshot } from "../store.js";
import { inflatePage, type StoredPage } from "../stored-page.js";
import { refOfKey } from "./branches.js";
import type { Query } from "./database.js";
import { bounded, byGivenRow, given, lookupKey, sql, type Sql } from "./sql.js";

/** A blob is read this much at a time, since decoding a row holds up everything else. */
const PIECE_BYTES = 2 ** 20;

export type MarkName = [key: string, name: string];

export async function findMarks(query: Query, names: MarkName[]): Promise<(string | undefined)[]> {
  const wanted = names.map(([key, name]) => ({ key: quote(key), name: lookupKey(name) }));
  const rows = await query<{ n: number; value: string }>(sql`
    SELECT n, value FROM ${given({ key: "text", name: "text" }, wanted)}, LATERAL (
      SELECT value FROM marks
      WHERE branch = (SELECT ref FROM branches WHERE key = given.key) AND name = given.name
      LIMIT 1) AS mark`);
  return byGivenRow(names.length, rows).map(([mark]) => mark && unquote(mark.value));
}

export async function readSnapshot(
  query: Query,
  key: string,
  position: number,
): Promise<Snapshot | undefined> {
  const [row] = await query<LogPoint & { body: Buffer }>(sql`
    SELECT position, sequence, body FROM snapshots
    WHERE branch = ${refOfKey(key)} AND position <= ${bounded(position)}
    ORDER BY position DESC LIMIT 1`);
  if (!row) return undefined;
  return { at: { position: row.position, sequence: row.sequence }, body: row.body.toString() };
}

export async function readBlob(
  query: Query,
  key: string,
  id: string,
  { start, end }: ByteRange = { start: 0, end: Infinity },
): Promise<Uint8Array | undefined> {
  let bytes: Uint8Array | undefined;
  let filled = 0;
  do {
    const from = start + filled;
    const [row] = await query<{ size: number; piece: Buffer }>(sql`
      SELECT length(bytes) AS size,
        substr(bytes, ${from + 1}::int, ${Math.min(end - from, PIECE_BYTES)}::int) AS piece
      FROM blobs WHERE branch = ${refOfKey(key)} AND id = ${lookupKey(id)}`);
    if (!row) return undefined;
    bytes ??= new Uint8Array(Math.max(0, Math.min(end, row.size) - start));
    bytes.set(row.piece, filled);
    filled += row.piece.length;
  } while (filled < bytes.length);
  return bytes;
}

/** It seeks from one page number to the next, where DISTINCT ON would pass over every version. */
export async function readPages(
  query: Query,
  key: string,
  wanted: { cubby: string; position: number; after: number; limit: number },
): Promise<Page[]> {
  const ofCubby = sql`branch = ${refOfKey(key)} AND cubby = ${lookupKey(wanted.cubby)}`;
  const pageAfter = (page: Sql | number): Sql =>
    sql`(SELECT page FROM page_versions WHERE ${ofCubby} AND page > ${page} ORDER BY page LIMIT 1)`;
  const rows = await query<StoredPage>(sql`
    WITH RECURSIVE walk (page) AS (
      SELECT ${pageAfter(wanted.after)}
      UNION ALL
      SELECT ${pageAfter(sql`walk.page`)} FROM walk WHERE walk.page IS NOT NULL)
    SELECT page, deflated FROM walk, LATERAL (
      SELECT deflated FROM page_versions
      WHERE ${ofCubby} AND page = walk.page AND position <= ${bounded(wanted.position)}
      ORDER BY position DESC LIMIT 1) AS version
    LIMIT ${wanted.limit}`);
  return rows.map(inflatePage);
}
