/** Cubbies that belong to no session, and the receipts that branches hold for writing to them. */
import type { Page, SharedCubbyWrite } from "../store.js";
import { inflatePage, type StoredPage } from "../stored-page.js";
import { quote, unquote, type Database } from "./driver.js";

type Receipt = NonNullable<SharedCubbyWrite["receipt"]>;

/** An unnamed cubby, and the one that its pages belong to. */
export interface Merge {
  ref: number;
  mergesInto: number;
}

export function getSharedCubby(database: Database, name: string): string | undefined {
  const sql = "SELECT state FROM shared_cubbies WHERE name = ?";
  const stored = database.get<{ state: string }>(sql, quote(name));
  return stored && unquote(stored.state);
}

/** Pages that have yet to be merged count as if they had been. */
export function readSharedPages(
  database: Database,
  name: string,
  after: number,
  limit: number,
): Page[] {
  const named = database.get<{ ref: number }>(
    "SELECT ref FROM shared_cubbies WHERE name = ?",
    quote(name),
  );
  const oldestFirst = [named, findMerge(database, name)].filter((cubby) => cubby !== undefined);
  const sql =
    "SELECT page, deflated FROM shared_pages WHERE cubby = ? AND page > ? ORDER BY page LIMIT ?";
  const rows = oldestFirst.flatMap(({ ref }) => database.all<StoredPage>(sql, ref, after, limit));
  const latest = [...new Map(rows.map((row) => [row.page, row])).values()];
  return latest
    .sort((a, b) => a.page - b.page)
    .slice(0, limit)
    .map(inflatePage);
}

/** Stores all of the write but its pages. Returns the cubby's ref, unless it is not as expected. */
export function saveSharedCubby(database: Database, write: SharedCubbyWrite): number | undefined {
  if (getSharedCubby(database, write.name) !== write.expected) return undefined;
  const ref = saveState(database, write);
  if (write.receipt) putReceipt(database, ref, write.receipt);
  return ref;
}

export function putSharedPages(database: Database, ref: number, pages: StoredPage[]): void {
  for (const { page, deflated } of pages) {
    database.run(
      `INSERT INTO shared_pages (cubby, page, deflated) VALUES (?, ?, ?)
       ON CONFLICT DO UPDATE SET deflated = excluded.deflated`,
      ref,
      page,
      deflated,
    );
  }
}

/** Returns its ref. */
export function addUnnamedCubby(database: Database): number {
  return database.run("INSERT INTO shared_cubbies (state) VALUES ('')").lastInsertRowid;
}

export function mergeInto(database: Database, unnamedRef: number, ref: number): void {
  database.run("UPDATE shared_cubbies SET merges_into = ? WHERE ref = ?", ref, unnamedRef);
}

export function findMerge(database: Database, name: string): Merge | undefined {
  const sql = `SELECT ref, merges_into AS mergesInto FROM shared_cubbies
               WHERE merges_into = (SELECT ref FROM shared_cubbies WHERE name = ?)`;
  return database.get(sql, quote(name));
}

export function findReceipt(
  database: Database,
  name: string,
  branchKey: string,
  call: string,
): string | undefined {
  const stored = database.get<{ result: string }>(
    `SELECT result FROM receipts
     JOIN shared_cubbies ON shared_cubbies.ref = cubby JOIN branches ON branches.ref = branch
     WHERE name = ? AND key = ? AND call = ?`,
    quote(name),
    quote(branchKey),
    quote(call),
  );
  return stored && unquote(stored.result);
}

/** Returns the cubby's ref. */
function saveState(database: Database, { name, userId, state }: SharedCubbyWrite): number {
  const sql = "UPDATE shared_cubbies SET state = ? WHERE name = ? RETURNING ref";
  const updated = database.get<{ ref: number }>(sql, quote(state), quote(name));
  if (updated) return updated.ref;
  return database.run(
    "INSERT INTO shared_cubbies (name, user_id, state) VALUES (?, ?, ?)",
    quote(name),
    userId === undefined ? null : quote(userId),
    quote(state),
  ).lastInsertRowid;
}

function putReceipt(database: Database, cubbyRef: number, receipt: Receipt): void {
  const sql = "SELECT ref FROM branches WHERE key = ?";
  const branch = database.get<{ ref: number }>(sql, quote(receipt.branchKey));
  // A deleted branch will never retry the call.
  if (!branch) return;
  dropOtherScopes(database, branch.ref, cubbyRef, [receipt.scope, ...receipt.keepScopes]);
  database.run(
    "INSERT OR REPLACE INTO receipts (branch, cubby, call, scope, result) VALUES (?, ?, ?, ?, ?)",
    branch.ref,
    cubbyRef,
    quote(receipt.call),
    quote(receipt.scope),
    quote(receipt.result),
  );
}

/** Seeks from scope to scope, because `NOT IN` would read each kept receipt at every write. */
function dropOtherScopes(
  database: Database,
  branchRef: number,
  cubbyRef: number,
  keep: string[],
): void {
  const scopeAfter = (scope: string): string | undefined =>
    database.get<{ scope: string }>(
      "SELECT scope FROM receipts WHERE branch = ? AND cubby = ? AND scope > ? ORDER BY scope LIMIT 1",
      branchRef,
      cubbyRef,
      scope,
    )?.scope;

  for (let scope = scopeAfter(""); scope !== undefined; scope = scopeAfter(scope)) {
    if (keep.includes(unquote(scope))) continue;
    const sql = "DELETE FROM receipts WHERE branch = ? AND cubby = ? AND scope = ?";
    database.run(sql, branchRef, cubbyRef, scope);
  }
}
