/** The search index: a row for each term of each session. */
import { EVERY_SESSION, SAMPLE_SIZE, termsOf } from "../search-terms.js";
import type { SessionQuery, SessionRow } from "../store.js";
import type { Database } from "./driver.js";
import type { PageQuery } from "./ordered-page.js";

const COLUMNS = { createdAt: "created_at", lastActivity: "last_activity" };
/** Passing over this many sessions takes a few milliseconds at most. */
const SHORT_WALK = 2000;

export interface SearchPlan {
  page: PageQuery;
  /** It may pass over many sessions: for its offset, or because they lack a term. */
  mayBeLong: boolean;
}

export class SessionTerms {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  add(ref: number, session: SessionRow): void {
    for (const term of [EVERY_SESSION, ...termsOf(session)]) {
      this.#database.run(
        "INSERT INTO session_terms (session, term, created_at, last_activity) VALUES (?, ?, ?, ?)",
        ref,
        term,
        session.createdAt,
        session.lastActivity,
      );
    }
  }

  replace(ref: number, session: SessionRow): void {
    this.#database.run("DELETE FROM session_terms WHERE session = ?", ref);
    this.add(ref, session);
  }

  setActivity(ref: number, time: number): void {
    this.#database.run("UPDATE session_terms SET last_activity = ? WHERE session = ?", time, ref);
  }

  /** Walks the rarest term's sessions in order, and keeps those that have the other terms too. */
  plan(terms: string[], query: SessionQuery, newer: Map<number, number>): SearchPlan {
    const rarest = this.#rarest(terms, query);
    const others = terms.filter((term) => term !== rarest);
    const page = {
      sql: `SELECT session AS ref, ${COLUMNS[query.sortBy]} AS time FROM session_terms AS found
            WHERE term = ? AND (? = 0 OR ? = (
              SELECT count(*) FROM session_terms
              WHERE session = found.session AND term IN (SELECT value FROM json_each(?))))`,
      values: [rarest, others.length, others.length, JSON.stringify(others)],
      newer,
      direction: directionOf(query),
      limit: query.limit,
      offset: query.offset,
    };
    const passesOver = others.length > 0 || query.offset > SHORT_WALK;
    return { page, mayBeLong: passesOver && this.#isCommon(rarest) };
  }

  #isCommon(term: string): boolean {
    const sql = `SELECT 1 FROM session_terms WHERE term = ? LIMIT 1 OFFSET ${SHORT_WALK}`;
    return this.#database.get(sql, term) !== undefined;
  }

  /** The term whose first sessions reach furthest along the order asked for. */
  #rarest(terms: string[], query: SessionQuery): string {
    let rarest = terms[0] ?? EVERY_SESSION;
    if (terms.length < 2) return rarest;
    const direction = directionOf(query);
    let furthest = -Infinity;
    for (const term of terms) {
      const sampleEnd = this.#database.get<{ time: number }>(
        `SELECT ${COLUMNS[query.sortBy]} AS time FROM session_terms WHERE term = ?
         ORDER BY time ${direction} LIMIT 1 OFFSET ${SAMPLE_SIZE}`,
        term,
      );
      if (!sampleEnd) return term;
      const reach = direction === "asc" ? sampleEnd.time : -sampleEnd.time;
      if (reach > furthest) [rarest, furthest] = [term, reach];
    }
    return rarest;
  }
}

/** This goes into SQL text, so it is never the caller's own string. */
function directionOf(query: SessionQuery): "asc" | "desc" {
  return query.sortDirection === "asc" ? "asc" : "desc";
}
