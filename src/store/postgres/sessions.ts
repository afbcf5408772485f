/** Sessions and their grants. */
import type { Metadata } from "../../protocol/resources.js";
import { quote, unquote } from "../names.js";
import { EVERY_SESSION, termsOf } from "../search-terms.js";
import type { SessionRow } from "../store.js";
import type { Query } from "./database.js";
import { arrayOf, byGivenRow, given, sql, type Sql } from "./sql.js";

export interface StoredSession {
  ref: number;
  id: string;
  user_id: string;
  created_at: number;
  last_activity: number;
  metadata: string;
}

export interface NewSession {
  session: SessionRow;
  main: { key: string; id: string };
}

const NEW_SESSION = {
  id: "text",
  user_id: "text",
  created_at: "float8",
  last_activity: "float8",
  metadata: "text",
  terms: "text",
  branch_key: "text",
  branch_id: "text",
} as const;

export async function createSessions(query: Query, sessions: NewSession[]): Promise<boolean[]> {
  const rows = sessions.map(({ session, main }) => ({
    id: quote(session.id),
    user_id: quote(session.userId),
    created_at: session.createdAt,
    last_activity: Math.max(session.createdAt, session.lastActivity),
    metadata: JSON.stringify(session.metadata),
    terms: termsOf(session).join(" "),
    branch_key: quote(main.key),
    branch_id: quote(main.id),
  }));
  const created = await query<{ n: number }>(sql`
    WITH wanted AS (SELECT nextval('sessions_ref_seq') AS ref, * FROM ${given(NEW_SESSION, rows)}),
    inserted AS (
      INSERT INTO sessions (ref, id, user_id, created_at, last_activity, metadata)
      SELECT ref, id, user_id, created_at, last_activity, metadata FROM wanted
      ON CONFLICT (id) DO NOTHING RETURNING ref),
    created AS (SELECT * FROM wanted WHERE (ref IN (SELECT ref FROM inserted)) IS TRUE),
    terms AS (
      INSERT INTO session_terms (session, term, created_at, active_second)
      SELECT ref, unnest(${EVERY_SESSION}::text || string_to_array(terms, ' ')), created_at,
        second_of(last_activity)
      FROM created),
    mains AS (
      INSERT INTO branches (key, session, session_id, id, created_at, last_activity)
      SELECT branch_key, ref, id, branch_id, created_at, created_at FROM created)
    SELECT n FROM created`);
  return byGivenRow(sessions.length, created).map((found) => found.length > 0);
}

export async function getSessions(
  query: Query,
  ids: string[],
): Promise<(SessionRow | undefined)[]> {
  const rows = await query<StoredSession & { n: number }>(sql`
    SELECT n, sessions.* FROM ${givenIds(ids)} JOIN sessions ON sessions.id = ANY(ARRAY[given.id])`);
  return byGivenRow(ids.length, rows).map(([stored]) => stored && toSessionRow(stored));
}

/** Call it in a transaction. */
export async function updateSession(
  query: Query,
  id: string,
  time: number,
  change: (metadata: Metadata) => Metadata,
): Promise<SessionRow | undefined> {
  const [stored] = await query<StoredSession>(
    sql`SELECT * FROM sessions WHERE id = ${quote(id)} FOR NO KEY UPDATE`,
  );
  if (!stored) return undefined;
  const session = toSessionRow(stored);
  session.metadata = change(session.metadata);
  session.lastActivity = Math.max(session.lastActivity, time);
  const terms = arrayOf("text", [EVERY_SESSION, ...termsOf(session)]);
  await query(sql`
    WITH dropped AS (
      DELETE FROM session_terms WHERE session = ${stored.ref} AND term <> ALL(${terms})),
    added AS (
      INSERT INTO session_terms (session, term, created_at, active_second)
      SELECT ${stored.ref}, unnest(${terms}), ${session.createdAt}, second_of(${session.lastActivity})
      ON CONFLICT DO NOTHING)
    UPDATE sessions
    SET metadata = ${JSON.stringify(session.metadata)}, last_activity = ${session.lastActivity}
    WHERE ref = ${stored.ref}`);
  return session;
}

/** Foreign keys and a trigger take everything in the other tables with it. */
export async function deleteSession(query: Query, id: string): Promise<boolean> {
  const deleted = await query(sql`
    WITH locked AS (SELECT FROM branches WHERE session_id = ${quote(id)} ORDER BY ref FOR UPDATE)
    DELETE FROM sessions WHERE id = ${quote(id)} AND (SELECT count(*) FROM locked) >= 0
    RETURNING ref`);
  return deleted.length > 0;
}

export async function listGrants(query: Query, ids: string[]): Promise<[string, boolean][][]> {
  const rows = await query<{ n: number; name: string; allowed: boolean }>(sql`
    SELECT n, name, allowed FROM ${givenIds(ids)}
    JOIN grants ON session = ANY(ARRAY[(SELECT ref FROM sessions WHERE id = given.id)])`);
  return byGivenRow(ids.length, rows).map((grants) =>
    grants.map(({ name, allowed }) => [unquote(name), allowed]),
  );
}

function givenIds(ids: string[]): Sql {
  return given(
    { id: "text" },
    ids.map((id) => ({ id: quote(id) })),
  );
}

export function toSessionRow(stored: StoredSession): SessionRow {
  return {
    id: unquote(stored.id),
    userId: unquote(stored.user_id),
    createdAt: stored.created_at,
    lastActivity: stored.last_activity,
    metadata: JSON.parse(stored.metadata) as Metadata,
  };
}
