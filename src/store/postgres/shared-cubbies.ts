/** Cubbies that belong to no session, and the receipts that branches hold for writing to them. */
import { quote, unquote } from "../names.js";
import type { Page, SharedCubbyWrite } from "../store.js";
import {
  PAGES_PER_STEP,
  deflatePages,
  inSteps,
  inflatePage,
  type StoredPage,
} from "../stored-page.js";
import { refOfKey } from "./branches.js";
import type { Database, Query } from "./database.js";
import { given, lookupKey, sql, type Sql } from "./sql.js";

type Receipt = NonNullable<SharedCubbyWrite["receipt"]>;

/** Sorts after every `lookupKey`. */
const LAST_KEY = "~";

export async function getSharedCubby(query: Query, name: string): Promise<string | undefined> {
  const [stored] = await query<{ state: string }>(
    sql`SELECT state FROM shared_cubbies WHERE key = ${lookupKey(name)}`,
  );
  return stored && unquote(stored.state);
}

export async function readSharedPages(
  query: Query,
  name: string,
  after: number,
  limit: number,
): Promise<Page[]> {
  const rows = await query<StoredPage>(sql`
    SELECT page, deflated FROM shared_pages WHERE cubby = ${refOfCubby(name)} AND page > ${after}
    ORDER BY page LIMIT ${limit}`);
  return rows.map(inflatePage);
}

/** A large write goes in steps, and locks its caller's branch, which commits need, only in the last. */
export function writeSharedCubby(database: Database, write: SharedCubbyWrite): Promise<boolean> {
  if (write.pages.length <= PAGES_PER_STEP) return save(database.query, write);
  return database.slowAttempt(async (query) => {
    let { expected } = write;
    for (const pages of inSteps(write.pages)) {
      if (!(await save(query, { ...write, expected, pages, receipt: undefined }))) return false;
      expected = write.state;
    }
    return save(query, { ...write, expected, pages: [] });
  });
}

async function save(query: Query, write: SharedCubbyWrite): Promise<boolean> {
  const { receipt } = write;
  const pages = deflatePages([...new Map(write.pages)]);
  const saved = await query(sql`
    WITH caller AS (${receipt ? lockCaller(receipt) : sql`SELECT`}),
    saved AS (${saveState(write)} RETURNING ref),
    pages AS (
      INSERT INTO shared_pages (cubby, page, deflated)
      SELECT ref, page, deflated FROM saved, ${given({ page: "int8", deflated: "bytea" }, pages)}
      ON CONFLICT (cubby, page) DO UPDATE SET deflated = excluded.deflated)
    ${receipt ? sql`, ${saveReceipt(receipt)}` : sql``}
    SELECT FROM saved`);
  return saved.length > 0;
}

export async function findReceipt(
  query: Query,
  name: string,
  branchKey: string,
  call: string,
): Promise<string | undefined> {
  const [stored] = await query<{ result: string }>(sql`
    SELECT result FROM receipts
    WHERE branch = ${refOfKey(branchKey)} AND cubby = ${refOfCubby(name)} AND call = ${lookupKey(call)}`);
  return stored && unquote(stored.result);
}

function refOfCubby(name: string): Sql {
  return sql`(SELECT ref FROM shared_cubbies WHERE key = ${lookupKey(name)})`;
}

/** A claim waits for this lock, so the branch's next writer finds the receipt if there will be one. */
function lockCaller({ branchKey, epoch }: Receipt): Sql {
  return sql`
    SELECT ref FROM branches
    WHERE key = ${quote(branchKey)} AND epoch = ${epoch} AND (writer IN (SELECT id FROM nodes)) IS TRUE
    FOR SHARE`;
}

function saveState({ name, userId, expected, state }: SharedCubbyWrite): Sql {
  if (expected !== undefined) {
    return sql`
      UPDATE shared_cubbies SET state = ${quote(state)}
      WHERE key = ${lookupKey(name)} AND state = ${quote(expected)} AND EXISTS (SELECT FROM caller)`;
  }
  const userKey = userId === undefined ? null : lookupKey(userId);
  return sql`
    INSERT INTO shared_cubbies (key, name, user_key, state)
    SELECT ${lookupKey(name)}, ${quote(name)}, ${userKey}, ${quote(state)} FROM caller
    ON CONFLICT (key) DO NOTHING`;
}

/** It deletes between the kept scopes, because `NOT IN` would read each kept receipt at every write. */
function saveReceipt({ scope, keepScopes, call, result }: Receipt): Sql {
  const kept = [scope, ...keepScopes].map(lookupKey);
  kept.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  const gaps = [...kept, LAST_KEY].map((high, index) => ({ low: kept[index - 1] ?? "", high }));
  return sql`
    dropped AS (
      DELETE FROM receipts WHERE ctid = ANY(ARRAY(
        SELECT old.ctid FROM ${given({ low: "text", high: "text" }, gaps)}, LATERAL (
          SELECT ctid FROM receipts
          WHERE cubby = (SELECT ref FROM saved) AND branch = (SELECT ref FROM caller)
            AND scope > low AND scope < high AND call <> ${lookupKey(call)}
          ORDER BY scope) AS old))),
    receipt AS (
      INSERT INTO receipts (branch, cubby, call, scope, result)
      SELECT caller.ref, saved.ref, ${lookupKey(call)}, ${lookupKey(scope)}, ${quote(result)}
      FROM caller, saved
      ON CONFLICT (branch, cubby, call) DO UPDATE SET scope = excluded.scope, result = excluded.result)`;
}
