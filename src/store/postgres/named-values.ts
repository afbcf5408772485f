/** Small named texts, of a session or of the whole server. */
import { quote, unquote } from "../names.js";
import type { Query } from "./database.js";
import { byGivenRow, given, sql } from "./sql.js";

export interface ValueScope {
  sessionId?: string;
  prefix?: string;
}

export async function listValues(
  query: Query,
  scopes: ValueScope[],
): Promise<[name: string, value: string][][]> {
  const wanted = scopes.map(({ sessionId, prefix = "" }) => ({
    id: sessionId === undefined ? null : quote(sessionId),
    prefix: quote(prefix).slice(0, -1),
  }));
  // Under the "C" collation, nothing sorts after a run of the last code point but a longer run.
  const inRange = sql`name >= prefix AND name < prefix || repeat(chr(1114111), 700)`;
  const rows = await query<{ n: number; name: string; value: string }>(sql`
    SELECT n, name, value FROM ${given({ id: "text", prefix: "text" }, wanted)}, LATERAL (
      SELECT name, value FROM named_values WHERE given.id IS NULL AND session IS NULL AND ${inRange}
      UNION ALL
      SELECT name, value FROM named_values
      WHERE session = (SELECT ref FROM sessions WHERE id = given.id) AND ${inRange}
      OFFSET 0) AS found`);
  // Quoting changes the order of some names.
  return byGivenRow(scopes.length, rows).map((found) =>
    found
      .map(({ name, value }): [string, string] => [unquote(name), unquote(value)])
      .sort(([a], [b]) => (a < b ? -1 : 1)),
  );
}

/** Call it in a transaction. */
export async function updateValue(
  query: Query,
  { sessionId, name }: { sessionId?: string; name: string },
  change: (value: string | undefined) => string | undefined,
): Promise<boolean> {
  // There may be no row to lock yet.
  const lock = JSON.stringify(["dormer.value", sessionId, name]);
  await query(sql`SELECT pg_advisory_xact_lock(hashtextextended(${lock}, 0))`);
  let session: number | null = null;
  if (sessionId !== undefined) {
    const [owner] = await query<{ ref: number }>(
      sql`SELECT ref FROM sessions WHERE id = ${quote(sessionId)} FOR KEY SHARE`,
    );
    if (!owner) return false;
    session = owner.ref;
  }
  const ofOwner = session === null ? sql`session IS NULL` : sql`session = ${session}`;
  const [removed] = await query<{ value: string }>(
    sql`DELETE FROM named_values WHERE ${ofOwner} AND name = ${quote(name)} RETURNING value`,
  );
  const value = change(removed && unquote(removed.value));
  if (value === undefined) return true;
  await query(sql`INSERT INTO named_values VALUES (${session}, ${quote(name)}, ${quote(value)})`);
  return true;
}
