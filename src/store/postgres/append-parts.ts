/** The parts of a commit's statement that add rows. Only those with something to store are sent. */
import { quote } from "../names.js";
import type { Append, Checkpoint } from "../store.js";
import { deflateInSteps, type StoredPage } from "../stored-page.js";
import type { ClaimedAppend } from "./commit.js";
import { looseSegments } from "./segments.js";
import { given, lookupKey, raw, sql, type Columns, type RowOf, type Sql } from "./sql.js";

type PageVersion = StoredPage & { cubby: string; position: number };

interface Part<Shape extends Columns> {
  columns: Shape;
  rowsOf(append: Append, pages: PageVersion[] | undefined): RowOf<Shape>[] | undefined;
  /** `rows` has the column `branch` too, and only what was accepted. */
  write(rows: Sql): Sql;
}

function part<const Shape extends Columns>(definition: Part<Shape>): Part<Columns> {
  return definition;
}

/** A statement may write a row only once. */
function lastOfEach<Row>(rows: Row[] | undefined, keyOf: (row: Row) => string): Row[] | undefined {
  if (!rows || rows.length < 2) return rows;
  return [...new Map(rows.map((row) => [keyOf(row), row])).values()];
}

const PARTS = Object.entries({
  new_segments: part({
    columns: {
      position: "int8",
      sequence: "int8",
      records: "int8",
      events: "int8",
      size: "int8",
      body: "bytea",
    },
    rowsOf: ({ start, records }) => looseSegments(start, records),
    write: (rows) => sql`
      INSERT INTO segments (branch, position, sequence, records, events, size, body)
      SELECT branch, position, sequence, records, events, size, body FROM ${rows}`,
  }),

  new_marks: part({
    columns: { name: "text", value: "text" },
    rowsOf: ({ marks }) =>
      lastOfEach(marks, ([name]) => name)?.map(([name, value]) => ({
        name: lookupKey(name),
        value: quote(value),
      })),
    write: (rows) => sql`
      INSERT INTO marks (branch, name, value) SELECT branch, name, value FROM ${rows}
      ON CONFLICT (branch, name) DO UPDATE SET value = excluded.value`,
  }),

  new_snapshots: part({
    columns: { position: "int8", sequence: "int8", body: "bytea" },
    rowsOf: ({ snapshot }) => snapshot && [{ ...snapshot.at, body: snapshot.body }],
    write: (rows) => sql`
      INSERT INTO snapshots (branch, position, sequence, body)
      SELECT branch, position, sequence, body FROM ${rows}
      ON CONFLICT (branch, position) DO UPDATE SET sequence = excluded.sequence, body = excluded.body`,
  }),

  new_pages: part({
    columns: { cubby: "text", page: "int8", position: "int8", deflated: "bytea" },
    rowsOf: (_, pages) =>
      lastOfEach(pages, ({ cubby, page, position }) => `${page} ${position} ${cubby}`),
    write: (rows) => sql`
      INSERT INTO page_versions (branch, cubby, page, position, deflated)
      SELECT branch, cubby, page, position, deflated FROM ${rows}
      ON CONFLICT (branch, cubby, page, position) DO UPDATE SET deflated = excluded.deflated`,
  }),

  new_blobs: part({
    columns: { id: "text", bytes: "bytea" },
    rowsOf: ({ blobs, removedBlobs }) => {
      if (!blobs) return undefined;
      const removed = new Set(removedBlobs);
      const kept = blobs.filter(([id]) => !removed.has(id));
      return kept.map(([id, bytes]) => ({ id: lookupKey(id), bytes }));
    },
    write: (rows) => sql`
      INSERT INTO blobs (branch, id, bytes) SELECT branch, id, bytes FROM ${rows}
      ON CONFLICT DO NOTHING`,
  }),

  removed_blobs: part({
    columns: { id: "text" },
    rowsOf: ({ removedBlobs }) => removedBlobs?.map((id) => ({ id: lookupKey(id) })),
    write: (rows) => sql`
      DELETE FROM blobs USING ${rows}
      WHERE blobs.branch = ANY(ARRAY[kept.branch]) AND blobs.id = ANY(ARRAY[kept.id])`,
  }),

  opened_reviews: part({
    columns: { id: "text", role: "text", created_at: "text", is_open: "bool", request: "text" },
    rowsOf: ({ openedReviews, closedReviews }) =>
      openedReviews?.map((review) => ({
        id: lookupKey(review.requestId),
        role: lookupKey(review.role),
        created_at: review.createdAt,
        is_open: !closedReviews?.includes(review.requestId),
        request: JSON.stringify(review),
      })),
    write: (rows) => sql`
      INSERT INTO reviews (id, branch, role, created_at, is_open, request)
      SELECT id, branch, role, created_at, is_open, request FROM ${rows} ON CONFLICT DO NOTHING`,
  }),

  closed_reviews: part({
    columns: { id: "text" },
    rowsOf: ({ closedReviews }) => closedReviews?.map((id) => ({ id: lookupKey(id) })),
    write: (rows) => sql`
      UPDATE reviews SET is_open = false FROM ${rows} WHERE reviews.id = ANY(ARRAY[kept.id])`,
  }),

  new_tool_calls: part({
    columns: { time: "float8", name: "text", denied: "bool" },
    rowsOf: ({ toolCalls }) => toolCalls?.map((call) => ({ ...call, name: quote(call.name) })),
    write: (rows) => sql`
      INSERT INTO tool_calls (branch, time, name, denied)
      SELECT branch, time, name, denied FROM ${rows}`,
  }),

  new_grants: part({
    columns: { key: "text", name: "text", allowed: "bool" },
    rowsOf: ({ grants }) =>
      grants?.map(([name, allowed]) => ({ key: lookupKey(name), name: quote(name), allowed })),
    write: (rows) => sql`
      INSERT INTO grants (session, key, name, allowed)
      SELECT DISTINCT ON (session, key)
        (SELECT session FROM branches WHERE ref = kept.branch) AS session, key, name, allowed
      FROM ${rows} ORDER BY session, key, n DESC
      ON CONFLICT (session, key) DO UPDATE SET allowed = excluded.allowed`,
  }),
});

export async function appendParts(appends: ClaimedAppend[]): Promise<Sql[]> {
  const pages = new Map<Append, PageVersion[]>();
  for (const { append } of appends) {
    if (append.checkpoints) pages.set(append, await pageVersions(append.checkpoints));
  }
  return PARTS.flatMap(([name, part]) => {
    const rows: RowOf<Columns>[] = [];
    for (const { claim, append } of appends) {
      for (const row of part.rowsOf(append, pages.get(append)) ?? []) {
        row.branch = claim.ref;
        rows.push(row);
      }
    }
    if (rows.length === 0) return [];
    // IS TRUE makes it a lookup in a hash table, where a join might compare every pair.
    const kept = sql`(
      SELECT * FROM ${given({ branch: "int8", ...part.columns }, rows)}
      WHERE (branch IN (SELECT ref FROM accepted)) IS TRUE) AS kept`;
    return sql`${raw(name)} AS (${part.write(kept)})`;
  });
}

async function pageVersions(checkpoints: Checkpoint[]): Promise<PageVersion[]> {
  const versions: PageVersion[] = [];
  for (const { cubby, position, pages } of checkpoints) {
    const place = { cubby: lookupKey(cubby), position };
    for (const page of await deflateInSteps(pages)) versions.push({ ...page, ...place });
  }
  return versions;
}
