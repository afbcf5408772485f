/**
 * Each branch's head, summary and writer. A branch that is claimed or has unfolded appends is held
 * in memory, and that copy outranks its row. Epochs are never stored: the folder lock leaves this
 * process as the only writer.
 */
import type { BranchDetails, BranchRow, BranchSummary, LogPoint, SessionRow } from "../store.js";
import { quote, unquote, type Database, type SqlValue } from "./driver.js";
import type { AfterCommit } from "./group-commit.js";
import { orderedPage } from "./ordered-page.js";
import type { Unfolded } from "./unfolded.js";

export interface Branch {
  readonly ref: number;
  readonly key: string;
  readonly id: string;
  readonly sessionRef: number;
  readonly sessionId: string;
  readonly createdAt: number;
  /** Where its own records begin. */
  readonly firstPosition: number;
  head: LogPoint;
  summary: BranchSummary;
  journalLength: number;
  /** As JSON. */
  details: string;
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
  first_position: number;
  position: number;
  sequence: number;
  journal_length: number;
  tail_row: number;
  details: string;
}

const SELECT = `SELECT branches.*, sessions.id AS session_id
                FROM branches JOIN sessions ON sessions.ref = session`;

export function toBranchRow(branch: Branch): BranchRow {
  const { key, sessionId, id, createdAt, head, summary } = branch;
  const details = JSON.parse(branch.details) as BranchDetails;
  return { key, sessionId, id, createdAt, head: { ...head }, details, ...summary };
}

export function mainBranchRow(session: SessionRow, names: { key: string; id: string }): BranchRow {
  return {
    ...names,
    sessionId: session.id,
    createdAt: session.createdAt,
    lastActivity: session.createdAt,
    messageCount: 0,
    wakeAt: null,
    pinnedBundle: null,
    head: { position: 0, sequence: 0 },
    details: {},
  };
}

export class Branches {
  readonly #database: Database;
  readonly #held = new Map<string, Branch>();
  #lastEpoch = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns `false` if the session already has a branch with this id. */
  create(sessionRef: number, row: BranchRow): boolean {
    const { changes } = this.#database.run(
      `INSERT INTO branches (key, session, id, created_at, last_activity, message_count, wake_at,
         pinned_bundle, first_position, position, sequence, details)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (session, id) DO NOTHING`,
      quote(row.key),
      sessionRef,
      quote(row.id),
      row.createdAt,
      ...summaryValues(row),
      row.head.position,
      row.head.position,
      row.head.sequence,
      JSON.stringify(row.details),
    );
    return changes > 0;
  }

  updateDetails(
    branch: Branch,
    change: (details: BranchDetails) => BranchDetails,
    afterCommit: AfterCommit,
  ): void {
    // From the row, since memory does not yet show an earlier update in this transaction.
    const sql = "SELECT details FROM branches WHERE ref = ?";
    const stored = this.#database.get<{ details: string }>(sql, branch.ref)!;
    const details = JSON.stringify(change(JSON.parse(stored.details) as BranchDetails));
    this.#database.run("UPDATE branches SET details = ? WHERE ref = ?", details, branch.ref);
    afterCommit(() => (branch.details = details));
  }

  /** Makes it garbage, which no read finds. */
  detach({ ref }: Branch): void {
    this.#database.run(
      `UPDATE branches SET key = NULL, session = NULL, wake_at = NULL, pinned_bundle = NULL
       WHERE ref = ?`,
      ref,
    );
    // These are also listed across branches.
    for (const table of ["reviews", "scores", "tool_calls"]) {
      this.#database.run(`DELETE FROM ${table} WHERE branch = ?`, ref);
    }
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
  save({ ref, head, summary, journalLength, tailRow }: Branch): void {
    this.#database.run(
      `UPDATE branches SET last_activity = ?, message_count = ?, wake_at = ?, pinned_bundle = ?,
         position = ?, sequence = ?, journal_length = ?, tail_row = ? WHERE ref = ?`,
      ...summaryValues(summary),
      head.position,
      head.sequence,
      journalLength,
      tailRow,
      ref,
    );
  }

  #select(sql: string, ...values: (string | number)[]): Branch[] {
    const rows = this.#database.all<StoredBranch>(sql, ...values);
    return rows.map((stored) => this.#held.get(unquote(stored.key)) ?? toBranch(stored));
  }
}

function summaryValues(summary: BranchSummary): SqlValue[] {
  const { lastActivity, messageCount, wakeAt, pinnedBundle } = summary;
  return [lastActivity, messageCount, wakeAt, pinnedBundle === null ? null : quote(pinnedBundle)];
}

function toBranch(stored: StoredBranch): Branch {
  return {
    ref: stored.ref,
    key: unquote(stored.key),
    id: unquote(stored.id),
    sessionRef: stored.session,
    sessionId: unquote(stored.session_id),
    createdAt: stored.created_at,
    firstPosition: stored.first_position,
    head: { position: stored.position, sequence: stored.sequence },
    summary: {
      lastActivity: stored.last_activity,
      messageCount: stored.message_count,
      wakeAt: stored.wake_at,
      pinnedBundle: stored.pinned_bundle === null ? null : unquote(stored.pinned_bundle),
    },
    journalLength: stored.journal_length,
    details: stored.details,
    tailRow: stored.tail_row,
    foldedWakeAt: stored.wake_at,
    epoch: undefined,
    unfolded: undefined,
  };
}
