/** What belongs to one user, for export and erasure. */
import type { ScoreRecord } from "../../protocol/evals.js";
import type { UsageRecord } from "../../protocol/usage.js";
import { termsOf } from "../search-terms.js";
import { type Database, quote, unquote } from "./driver.js";

export function listUserSessionIds(database: Database, userId: string): string[] {
  const rows = database.all<{ id: string }>(
    `SELECT id FROM session_terms JOIN sessions ON ref = session
     WHERE term = ? ORDER BY session_terms.created_at, session`,
    termsOf({ userId })[0]!,
  );
  return rows.map(({ id }) => unquote(id));
}

export function listUserCubbies(database: Database, userId: string): string[] {
  const sql = "SELECT name FROM shared_cubbies WHERE user_id = ? ORDER BY ref";
  return database.all<{ name: string }>(sql, quote(userId)).map(({ name }) => unquote(name));
}

export function readUserUsage(
  database: Database,
  userId: string,
  after: UsageRecord | undefined,
  limit: number,
): UsageRecord[] {
  const rows = database.all<{ record: string }>(
    "SELECT record FROM usage WHERE user_id = ? AND (time, id) > (?, ?) ORDER BY time, id LIMIT ?",
    quote(userId),
    after?.time ?? -1,
    after?.id ?? "",
    limit,
  );
  return rows.map(({ record }) => JSON.parse(record) as UsageRecord);
}

export function readBranchScores(
  database: Database,
  branchRef: number,
  offset: number,
  limit: number,
): ScoreRecord[] {
  const sql = "SELECT record FROM scores WHERE branch = ? ORDER BY ref LIMIT ? OFFSET ?";
  const rows = database.all<{ record: string }>(sql, branchRef, limit, offset);
  return rows.map(({ record }) => JSON.parse(record) as ScoreRecord);
}

/** Makes them garbage. */
export function detachUserCubbies(database: Database, userId: string): void {
  const sql = "UPDATE shared_cubbies SET name = NULL, user_id = NULL WHERE user_id = ?";
  database.run(sql, quote(userId));
}

/** Returns whether there was any to remove. */
export function deleteSomeUsage(database: Database, userId: string): boolean {
  const sql = "DELETE FROM usage WHERE ref IN (SELECT ref FROM usage WHERE user_id = ? LIMIT 1000)";
  return database.run(sql, quote(userId)).changes > 0;
}
