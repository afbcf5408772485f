/**
 * The search index. A term is a fact that a session can be found by: that it exists, its owner,
 * or one entry of its metadata. Terms are hashed, so a long value costs no more than a short one.
 */
import { hash } from "node:crypto";
import type { Metadata } from "../../protocol/resources.js";
import { metadataText, type SessionQuery, type SessionRow } from "../store.js";
import type { Database } from "./driver.js";
import { orderedPage } from "./ordered-page.js";

const EVERY_SESSION = "";
/** 132 bits. */
const TERM_LENGTH = 22;
/** How many of a term's sessions are passed over to judge how rare it is. */
const SAMPLE_SIZE = 200;
const COLUMNS = { createdAt: "created_at", lastActivity: "last_activity" };

function term(...parts: string[]): string {
  return hash("sha256", JSON.stringify(parts), "base64").slice(0, TERM_LENGTH);
}

export function termsOf(facts: { userId?: string; metadata?: Metadata }): string[] {
  const entries = Object.entries(facts.metadata ?? {});
  const terms = entries.map(([name, value]) => term(name, metadataText(value)));
  return facts.userId === undefined ? terms : [term(facts.userId), ...terms];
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
  search(terms: string[], query: SessionQuery, newer: Map<number, number>): number[] {
    const rarest = this.#rarest(terms, query);
    const others = terms.filter((term) => term !== rarest);
    return orderedPage(this.#database, {
      sql: `SELECT session AS ref, ${COLUMNS[query.sortBy]} AS time FROM session_terms AS found
            WHERE term = ? AND (? = 0 OR ? = (
              SELECT count(*) FROM session_terms
              WHERE session = found.session AND term IN (SELECT value FROM json_each(?))))`,
      values: [rarest, others.length, others.length, JSON.stringify(others)],
      newer,
      direction: directionOf(query),
      limit: query.limit,
      offset: query.offset,
    });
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
