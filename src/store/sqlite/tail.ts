/**
 * A commit is one row at the end of the tail, however many branches it touches, so it
 * dirties few pages. Later commits *fold* a branch: they move all that the tail holds for it into
 * the per-branch tables. A row is given up once every branch in it has been folded.
 */
import type { Branch, Branches } from "./branches.js";
import type { Database } from "./driver.js";
import type { AfterCommit } from "./group-commit.js";
import { foldJournal } from "./journals.js";
import { foldMarks } from "./marks.js";
import type { Segments } from "./segments.js";
import type { Sessions } from "./sessions.js";
import { decodeTailRow, encodeTailRow, type NewTailEntry, type TailEntry } from "./tail-row.js";
import { type RowView, SLOT_BYTES, TailSlots, slotsFor } from "./tail-slots.js";
import { Unfolded } from "./unfolded.js";

export interface FoldLimits {
  /** A branch is folded once it has this much in the tail, */
  branchBytes: number;
  /** or the tail has grown this much since its first unfolded append, */
  tailBytes: number;
  /** or it is the oldest of more than this many. */
  branches: number;
  /** A commit folds this much plus twice its own size, so that folding outpaces writing. */
  stepBytes: number;
}

export const FOLD_LIMITS: FoldLimits = {
  branchBytes: 128 * 1024,
  tailBytes: 16 * 2 ** 20,
  branches: 4096,
  stepBytes: 256 * 1024,
};

/** The fixed cost of folding a branch, as bytes that take as long. */
const BRANCH_COST = 8 * 1024;

export interface Tables {
  database: Database;
  sessions: Sessions;
  branches: Branches;
  segments: Segments;
}

export class Tail {
  readonly #tables: Tables;
  readonly #limits: FoldLimits;
  /** In the order of their first unfolded appends. */
  readonly #unfolded = new Map<Branch, Unfolded>();
  /** Those that have reached `branchBytes`. */
  readonly #full = new Map<Branch, Unfolded>();
  readonly #slots: TailSlots;
  #bytesWritten = 0;
  /** Rows up to this one must go without waiting for the limits. */
  #expiredRow = 0;

  constructor(tables: Tables, limits: FoldLimits) {
    this.#tables = tables;
    this.#limits = limits;
    // Steady writing never leaves this many spare, so only a burst's slots are given back.
    this.#slots = new TailSlots(tables.database, 2 * limits.tailBytes);
    this.#recover();
  }

  get unfoldedBranches(): Iterable<Branch> {
    return this.#unfolded.keys();
  }

  get expiredRow(): number {
    return this.#expiredRow;
  }

  get lastRow(): number {
    return this.#slots.lastRow;
  }

  get size(): number {
    return this.#slots.size;
  }

  get oldestRow(): number {
    return this.#slots.oldestRow;
  }

  /** Adds a row, and does a step of folding. At most once in a transaction, before other writes. */
  write(appends: [Branch, NewTailEntry][], afterCommit: AfterCommit): void {
    const row = this.lastRow + 1;
    const { body, entries } = encodeTailRow(appends.map(([, entry]) => entry));
    const size = slotsFor(body) * SLOT_BYTES;
    const budget = this.#limits.stepBytes + 2 * size;
    const due = this.#dueBranches(budget);
    for (const [branch, unfolded] of due) this.#fold(branch, unfolded, afterCommit);
    const erase = { row: this.#expiredRow, bytes: budget };
    const view = this.#slots.write(body, this.#firstNeededRow(due), erase, afterCommit);
    afterCommit(() => {
      appends.forEach(([branch], index) => this.#remember(branch, entries[index]!, row, view));
      this.#bytesWritten += size;
    });
  }

  /** Drops a deleted branch, and expires the rows that still hold its appends. */
  forget(branch: Branch): void {
    this.#expiredRow = Math.max(this.#expiredRow, branch.tailRow);
    this.#clear(branch);
  }

  expireAll(): void {
    this.#expiredRow = this.lastRow;
  }

  #recover(): void {
    const { branches } = this.#tables;
    const known = new Map<number, Branch | undefined>();
    const rows = this.#slots.recover();
    // What is left of earlier rows may belong to a branch that was deleted just before a crash.
    this.#expiredRow = this.lastRow - rows.size;
    for (const [row, body] of rows) {
      // Judged before any is applied, because a row may hold several entries for one branch.
      const appends: [Branch, TailEntry][] = [];
      for (const entry of decodeTailRow(body)) {
        if (!known.has(entry.branch)) known.set(entry.branch, branches.byRef(entry.branch));
        const branch = known.get(entry.branch);
        if (!branch) this.#expiredRow = row;
        else if (branch.tailRow < row) appends.push([branch, entry]);
      }
      const view: RowView = (start, end) => [body.subarray(start, end)];
      for (const [branch, entry] of appends) this.#remember(branch, entry, row, view);
      this.#bytesWritten += slotsFor(body) * SLOT_BYTES;
    }
  }

  #remember(branch: Branch, entry: TailEntry, row: number, view: RowView): void {
    if (!branch.unfolded) {
      branch.unfolded = new Unfolded(row, this.#bytesWritten, branch.journalLength);
      this.#unfolded.set(branch, branch.unfolded);
      this.#tables.branches.hold(branch);
    }
    branch.unfolded.add(branch.head, entry, view);
    if (branch.unfolded.size >= this.#limits.branchBytes) this.#full.set(branch, branch.unfolded);
    branch.head = entry.head;
    branch.summary = entry.summary;
    branch.journalLength = branch.unfolded.journal.length;
    branch.tailRow = row;
    this.#tables.sessions.noteActivity(branch.sessionRef, entry.summary.lastActivity);
  }

  #dueBranches(budget: number): Map<Branch, Unfolded> {
    const due = new Map<Branch, Unfolded>();
    let cost = 0;
    for (const [branch, unfolded] of this.#unfolded) {
      // The surplus is never more than the last commit's branches, so it needs no budget.
      const isSurplus = this.#unfolded.size - due.size > this.#limits.branches;
      if (!isSurplus && (cost >= budget || !this.#isOverdue(unfolded))) break;
      due.set(branch, unfolded);
      cost += unfolded.size + BRANCH_COST;
    }
    for (const [branch, unfolded] of this.#full) {
      if (cost >= budget) break;
      due.set(branch, unfolded);
      cost += unfolded.size + BRANCH_COST;
    }
    return due;
  }

  #isOverdue({ firstRow, tailOffset }: Unfolded): boolean {
    return firstRow <= this.#expiredRow || this.#bytesWritten - tailOffset > this.#limits.tailBytes;
  }

  #fold(branch: Branch, unfolded: Unfolded, afterCommit: AfterCommit): void {
    const { database, sessions, branches, segments } = this.#tables;
    segments.fold(branch, unfolded.segments);
    foldMarks(database, branch.ref, unfolded.marks);
    foldJournal(database, branch.ref, unfolded.journal);
    branches.save(branch);
    sessions.foldActivity(branch.sessionRef, afterCommit);
    afterCommit(() => {
      branch.foldedWakeAt = branch.summary.wakeAt;
      this.#clear(branch);
    });
  }

  #clear(branch: Branch): void {
    branch.unfolded = undefined;
    this.#unfolded.delete(branch);
    this.#full.delete(branch);
    this.#tables.branches.dropIfIdle(branch);
  }

  #firstNeededRow(folded: Map<Branch, Unfolded>): number {
    for (const [branch, unfolded] of this.#unfolded) {
      if (!folded.has(branch)) return unfolded.firstRow;
    }
    return this.lastRow + 1;
  }
}
