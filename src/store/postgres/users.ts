/** What belongs to one user, for export and erasure. */
import type { UsageRecord } from "../../protocol/usage.js";
import { quote, unquote } from "../names.js";
import { termsOf } from "../search-terms.js";
import type { Query } from "./database.js";
import { lookupKey, sql } from "./sql.js";

const USAGE_PER_DELETE = 1000;

export async function listUserSessionIds(query: Query, userId: string): Promise<string[]> {
  const rows = await query<{ id: string }>(sql`
    SELECT (SELECT id FROM sessions WHERE ref = session) FROM session_terms
    WHERE term = ${termsOf({ userId })[0]!} ORDER BY created_at, session + 0`);
  return rows.map(({ id }) => unquote(id));
}

export async function listUserCubbies(query: Query, userId: string): Promise<string[]> {
  const rows = await query<{ name: string }>(
    sql`SELECT name FROM shared_cubbies WHERE user_key = ${lookupKey(userId)} ORDER BY ref`,
  );
  return rows.map(({ name }) => unquote(name));
}

export async function readUserUsage(
  query: Query,
  userId: string,
  after: UsageRecord | undefined,
  limit: number,
): Promise<UsageRecord[]> {
  const { time, id } = after ?? { time: -1, id: "" };
  const rows = await query<{ record: string }>(sql`
    SELECT record FROM usage
    WHERE user_id = ${quote(userId)} AND time >= ${time} AND (time > ${time} OR id > ${id})
    ORDER BY time, id LIMIT ${limit}`);
  return rows.map(({ record }) => JSON.parse(record) as UsageRecord);
}

export async function deleteUserRecords(query: Query, userId: string): Promise<void> {
  await query(sql`DELETE FROM shared_cubbies WHERE user_key = ${lookupKey(userId)}`);
  for (let hasMore = true; hasMore;) {
    const deleted = await query(sql`
      DELETE FROM usage WHERE id = ANY(ARRAY(
        SELECT id FROM usage WHERE user_id = ${quote(userId)} LIMIT ${USAGE_PER_DELETE}))
      RETURNING ref`);
    hasMore = deleted.length > 0;
  }
}
