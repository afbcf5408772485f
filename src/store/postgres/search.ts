/** Walks the rarest term's sessions in order, and keeps those that have the other terms too. */
import { quote } from "../names.js";
import { EVERY_SESSION, SAMPLE_SIZE, termsOf } from "../search-terms.js";
import type { SessionQuery, SessionRow } from "../store.js";
import type { Query } from "./database.js";
import { toSessionRow, type StoredSession } from "./sessions.js";
import { arrayOf, raw, sql, type Sql } from "./sql.js";

const ASCENDING = raw("ASC");
const DESCENDING = raw("DESC");
const LAST_REF = Number.MAX_SAFE_INTEGER;

export async function searchSessions(query: Query, search: SessionQuery): Promise<SessionRow[]> {
  const isAscending = search.sortDirection === "asc";
  const direction = isAscending ? ASCENDING : DESCENDING;
  const isByActivity = search.sortBy === "lastActivity";
  const indexed = raw(isByActivity ? "active_second" : "created_at");
  const matches = sql`${matching(termsOf(search), indexed, isAscending)} ${pastPlace(search)}`;
  const { offset, limit } = search;

  // The index cannot order the sessions of one second, so the seconds that the page touches are read
  // whole. Those before them are only counted.
  const statement = isByActivity
    ? sql`
      WITH counted AS (
        SELECT session, rank() OVER seconds - 1 AS earlier, count(*) OVER seconds AS through
        FROM (
          ${matches} ORDER BY active_second ${direction}
          FETCH FIRST (${offset + limit}::int8) ROWS WITH TIES) AS walked
        WINDOW seconds AS (ORDER BY active_second ${direction})),
      found AS (SELECT session, earlier FROM counted WHERE through > ${offset}::int8)
      SELECT sessions.* FROM found JOIN sessions ON ref = ANY(ARRAY[session])
      ORDER BY last_activity ${direction}, ref ${direction}
      LIMIT ${limit} OFFSET (SELECT ${offset}::int8 - min(earlier) FROM found)`
    : sql`
      SELECT sessions.* FROM (
        ${matches} ORDER BY created_at ${direction}, session + 0 ${direction}
        LIMIT ${limit} OFFSET ${offset}) AS found
      JOIN sessions ON ref = ANY(ARRAY[session])
      ORDER BY created_at ${direction}, ref ${direction}`;
  return (await query<StoredSession>(statement)).map(toSessionRow);
}

function matching(terms: string[], indexed: Sql, isAscending: boolean): Sql {
  if (terms.length < 2) {
    const [term = EVERY_SESSION] = terms;
    return sql`SELECT session, active_second FROM session_terms AS walked WHERE term = ${term}`;
  }
  const [forward, back] = isAscending ? [ASCENDING, DESCENDING] : [DESCENDING, ASCENDING];
  const all = arrayOf("text", terms);
  // The term whose first sessions reach furthest along the order asked for, or run out.
  const rarest = sql`
    SELECT wanted FROM unnest(${all}) AS wanted
    ORDER BY (
      SELECT ${indexed} FROM session_terms WHERE term = wanted
      ORDER BY ${indexed} ${forward} OFFSET ${SAMPLE_SIZE} LIMIT 1
    ) ${back} NULLS FIRST LIMIT 1`;
  return sql`
    SELECT session, active_second FROM session_terms AS walked
    WHERE term = (${rarest})
      AND ${all} <@ ARRAY(SELECT term::text FROM session_terms WHERE session = walked.session)`;
}

/** One more condition on `walked`, which lets the index start at `after`. */
function pastPlace({ after, sortBy, sortDirection }: SessionQuery): Sql {
  if (!after) return raw("");
  const [isPast, start] = sortDirection === "asc" ? [raw(">"), 0] : [raw("<"), LAST_REF];
  const ref = sql`coalesce((SELECT ref FROM sessions WHERE id = ${quote(after.id)}), ${start})`;
  const place = sql`(${after.time}::float8, ${ref})`;
  if (sortBy === "createdAt") return sql`AND (created_at, session + 0) ${isPast} ${place}`;
  const second = sql`second_of(${after.time})`;
  return sql`
    AND active_second ${isPast}= ${second}
    AND (active_second <> ${second} OR (
      SELECT (last_activity, ref) ${isPast} ${place} FROM sessions WHERE ref = walked.session))`;
}
