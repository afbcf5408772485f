/**
 * Each branch's head, summary and writer. A branch that is claimed or has unfolded appends is held
 * in memory, and that copy outranks its row. Epochs are never stored: the folder lock leaves this
 * process as the only writer.
 */
import type { BranchRow, BranchSummary, LogPoint } from "../store.js";
import { quote, unquote, type Database } from "./driver.js";
import { orderedPage } from "./ordered-page.js";
import type { Unfolded } from "./unfolded.js";

export interface Branch {
  readonly ref: number;
  readonly key: string;
  readonly id: string;
  readonly sessionRef: number;
  readonly sessionId: string;
  readonly createdAt: number;
  head: LogPoint;
  summary: BranchSummary;
  /** The last tail row that held an append to this branch. */
  tailRow: number;
  /** The `wakeAt` in its row. */
  foldedWakeAt: number | null;
  epoch: number | undefined;
  unfolded: Unfolded | undefined;
}

interface StoredBranch {
  ref: number;
  key: string;
  session: number;
  session_id: string;
  id: string;
  created_at: number;
  last_activity: number;
  message_count: number;
  wake_at: number | null;
  pinned_bundle: string | null;
  position: number;
  sequence: number;
  tail_row: number;
}

const SELECT = `SELECT branches.*, sessions.id AS session_id
                FROM branches JOIN sessions ON sessions.ref = session`;

export function toBranchRow(branch: Branch): BranchRow {
  const { key, sessionId, id, createdAt, head, summary } = branch;
  return { key, sessionId, id, createdAt, head: { ...head }, ...summary };
}

export class Branches {
  readonly #database: Database;
  readonly #held = new Map<string, Branch>();
  #lastEpoch = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  create(sessionRef: number, names: { key: string; id: string }, time: number): void {
    this.#database.run(
      "INSERT INTO branches (key, session, id, created_at, last_activity) VALUES (?, ?, ?, ?, ?)",
      quote(names.key),
      sessionRef,
      quote(names.id),
      time,
      time,
    );
  }

  byId(sessionId: string, id: string): Branch | undefined {
    const sql = `${SELECT} WHERE sessions.id = ? AND branches.id = ?`;
    return this.#select(sql, quote(sessionId), quote(id))[0];
  }

  byKey(key: string): Branch | undefined {
    return this.#held.get(key) ?? this.#select(`${SELECT} WHERE key = ?`, quote(key))[0];
  }

  byRef(ref: number): Branch | undefined {
    return this.#select(`${SELECT} WHERE branches.ref = ?`, ref)[0];
  }

  ofSession(sessionId: string): Branch[] {
    const sql = `${SELECT} WHERE sessions.id = ? ORDER BY branches.created_at, branches.ref`;
    return this.#select(sql, quote(sessionId));
  }

  nextWakes(unfolded: Iterable<Branch>, limit: number, offset: number): Branch[] {
    const newer = new Map<number, number | null>();
    for (const { ref, summary, foldedWakeAt } of unfolded) {
      if (summary.wakeAt !== foldedWakeAt) newer.set(ref, summary.wakeAt);
    }
    const refs = orderedPage(this.#database, {
      sql: "SELECT ref, wake_at AS time FROM branches WHERE wake_at IS NOT NULL",
      values: [],
      newer,
      direction: "asc",
      limit,
      offset,
    });
    return refs.map((ref) => this.byRef(ref)!);
  }

  claim(branch: Branch): number {
    branch.epoch = ++this.#lastEpoch;
    this.hold(branch);
    return branch.epoch;
  }

  /** The branch, if `epoch` is still the right to write it. */
  claimed(key: string, epoch: number): Branch | undefined {
    const branch = this.#held.get(key);
    return branch?.epoch === epoch ? branch : undefined;
  }

  release(branch: Branch): void {
    branch.epoch = undefined;
    this.dropIfIdle(branch);
  }

  hold(branch: Branch): void {
    this.#held.set(branch.key, branch);
  }

  dropIfIdle(branch: Branch): void {
    if (branch.epoch === undefined && !branch.unfolded) this.#held.delete(branch.key);
  }

  /** Brings the branch's row up to date. */
  save({ ref, head, summary, tailRow }: Branch): void {
    this.#database.run(
      `UPDATE branches SET last_activity = ?, message_count = ?, wake_at = ?, pinned_bundle = ?,
         position = ?, sequence = ?, tail_row = ? WHERE ref = ?`,
      summary.lastActivity,
      summary.messageCount,
      summary.wakeAt,
      summary.pinnedBundle === null ? null : quote(summary.pinnedBundle),
      head.position,
      head.sequence,
      tailRow,
      ref,
    );
  }

  #select(sql: string, ...values: (string | number)[]): Branch[] {
    const rows = this.#database.all<StoredBranch>(sql, ...values);
    return rows.map((stored) => this.#held.get(unquote(stored.key)) ?? toBranch(stored));
  }
}

function toBranch(stored: StoredBranch): Branch {
  return {
    ref: stored.ref,
    key: unquote(stored.key),
    id: unquote(stored.id),
    sessionRef: stored.session,
    sessionId: unquote(stored.session_id),
    createdAt: stored.created_at,
    head: { position: stored.position, sequence: stored.sequence },
    summary: {
      lastActivity: stored.last_activity,
      messageCount: stored.message_count,
      wakeAt: stored.wake_at,
      pinnedBundle: stored.pinned_bundle === null ? null : unquote(stored.pinned_bundle),
    },
    tailRow: stored.tail_row,
    foldedWakeAt: stored.wake_at,
    epoch: undefined,
    unfolded: undefined,
  };
}
