/** Sessions and their grants. The activity of their branches waits in memory until a fold. */
import type { Metadata } from "../../protocol/resources.js";
import { termsOf } from "../search-terms.js";
import { type SessionQuery, type SessionRow, metadataText } from "../store.js";
import { quote, unquote, type Database } from "./driver.js";
import type { AfterCommit } from "./group-commit.js";
import { type SearchPlan, SessionTerms } from "./session-terms.js";

interface StoredSession {
  ref: number;
  id: string;
  user_id: string;
  created_at: number;
  last_activity: number;
  metadata: string;
}

interface RecentActivity {
  time: number;
  /** Filled in by the first search that needs them. */
  terms: Set<string> | undefined;
}

export class Sessions {
  readonly #database: Database;
  readonly #terms: SessionTerms;
  readonly #recent = new Map<number, RecentActivity>();

  constructor(database: Database) {
    this.#database = database;
    this.#terms = new SessionTerms(database);
  }

  /** Returns the new session's ref, or nothing if its id is taken. */
  create(session: SessionRow): number | undefined {
    const lastActivity = Math.max(session.createdAt, session.lastActivity);
    const { changes, lastInsertRowid: ref } = this.#database.run(
      `INSERT INTO sessions (id, user_id, created_at, last_activity, metadata)
       VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
      quote(session.id),
      quote(session.userId),
      session.createdAt,
      lastActivity,
      JSON.stringify(session.metadata),
    );
    if (changes === 0) return undefined;
    this.#terms.add(ref, { ...session, lastActivity });
    return ref;
  }

  get(id: string): SessionRow | undefined {
    const stored = this.#find(id);
    return stored && this.#toRow(stored);
  }

  refOf(id: string): number | undefined {
    return this.#find(id)?.ref;
  }

  planSearch(query: SessionQuery): SearchPlan {
    const terms = termsOf(query);
    const newer =
      query.sortBy === "lastActivity" ? this.#recentMatches(terms) : new Map<number, number>();
    const plan = this.#terms.plan(terms, query, newer);
    if (query.after) plan.page.after = { time: query.after.time, ref: this.refOf(query.after.id) };
    return plan;
  }

  /** Leaves out any that has been deleted or changed since the search found it. */
  loadFound(refs: number[], query: SessionQuery): SessionRow[] {
    const found = refs.flatMap((ref) => this.#load(ref) ?? []);
    return found.filter((session) => matches(session, query));
  }

  update(
    id: string,
    time: number,
    change: (metadata: Metadata) => Metadata,
    afterCommit: AfterCommit,
  ): SessionRow | undefined {
    const stored = this.#find(id);
    if (!stored) return undefined;
    const session = this.#toRow(stored);
    session.metadata = change(session.metadata);
    session.lastActivity = Math.max(session.lastActivity, time);
    this.#database.run(
      "UPDATE sessions SET metadata = ?, last_activity = ? WHERE ref = ?",
      JSON.stringify(session.metadata),
      session.lastActivity,
      stored.ref,
    );
    this.#terms.replace(stored.ref, session);
    afterCommit(() => this.#noteRowChanged(stored.ref));
    return session;
  }

  /** Foreign keys take everything in the other tables with it. */
  delete(id: string, afterCommit: AfterCommit): boolean {
    const stored = this.#find(id);
    if (!stored) return false;
    this.#database.run("DELETE FROM sessions WHERE ref = ?", stored.ref);
    afterCommit(() => this.#recent.delete(stored.ref));
    return true;
  }

  noteActivity(ref: number, time: number): void {
    const recent = this.#recent.get(ref);
    if (!recent) this.#recent.set(ref, { time, terms: undefined });
    else if (time > recent.time) recent.time = time;
  }

  foldActivity(ref: number, afterCommit: AfterCommit): void {
    const recent = this.#recent.get(ref);
    if (!recent) return;
    this.saveActivity(ref, recent.time, afterCommit);
    afterCommit(() => this.#recent.delete(ref));
  }

  saveActivity(ref: number, time: number, afterCommit: AfterCommit): void {
    const sql = "UPDATE sessions SET last_activity = ? WHERE ref = ? AND last_activity < ?";
    if (this.#database.run(sql, time, ref, time).changes === 0) return;
    this.#terms.setActivity(ref, time);
    afterCommit(() => this.#noteRowChanged(ref));
  }

  putGrant(ref: number, name: string, allowed: boolean): void {
    this.#database.run(
      "INSERT OR REPLACE INTO grants (session, name, allowed) VALUES (?, ?, ?)",
      ref,
      quote(name),
      Number(allowed),
    );
  }

  listGrants(id: string): [name: string, allowed: boolean][] {
    const grants = this.#database.all<{ name: string; allowed: number }>(
      "SELECT name, allowed FROM sessions JOIN grants ON session = ref WHERE id = ?",
      quote(id),
    );
    return grants.map(({ name, allowed }) => [unquote(name), allowed === 1]);
  }

  /** The true `lastActivity` of each session that has these terms and unfolded activity. */
  #recentMatches(terms: string[]): Map<number, number> {
    const times = new Map<number, number>();
    for (const [ref, recent] of this.#recent) {
      if (!recent.terms) {
        const session = this.#load(ref)!;
        recent.time = session.lastActivity;
        recent.terms = new Set(termsOf(session));
      }
      const known = recent.terms;
      if (terms.every((term) => known.has(term))) times.set(ref, recent.time);
    }
    return times;
  }

  /** Makes the next search read the row again. */
  #noteRowChanged(ref: number): void {
    const recent = this.#recent.get(ref);
    if (recent) recent.terms = undefined;
  }

  #find(id: string): StoredSession | undefined {
    return this.#database.get("SELECT * FROM sessions WHERE id = ?", quote(id));
  }

  #load(ref: number): SessionRow | undefined {
    const stored = this.#database.get<StoredSession>("SELECT * FROM sessions WHERE ref = ?", ref);
    return stored && this.#toRow(stored);
  }

  #toRow(stored: StoredSession): SessionRow {
    return {
      id: unquote(stored.id),
      userId: unquote(stored.user_id),
      createdAt: stored.created_at,
      lastActivity: Math.max(stored.last_activity, this.#recent.get(stored.ref)?.time ?? -Infinity),
      metadata: JSON.parse(stored.metadata) as Metadata,
    };
  }
}

function matches({ userId, metadata }: SessionRow, query: SessionQuery): boolean {
  const hasEntry = ([name, value]: [string, unknown]): boolean =>
    Object.hasOwn(metadata, name) && metadataText(metadata[name]) === metadataText(value);
  return (
    (query.userId ?? userId) === userId && Object.entries(query.metadata ?? {}).every(hasEntry)
  );
}
