/** What all of the store's methods share: the tables, the way to write, and the work after a delete. */
import { clearInterval, setInterval } from "node:timers";
import { setImmediate as nextPass } from "node:timers/promises";
import { type Clock, systemClock } from "../../protocol/clock.js";
import { Branches, type Branch } from "./branches.js";
import type { Database } from "./driver.js";
import { emptyWriteAheadLog } from "./erasure.js";
import { type StagingRefs, collectSomeGarbage, hasGarbage } from "./garbage.js";
import { type AfterCommit, GroupCommit, type Write } from "./group-commit.js";
import { Reports } from "./reports.js";
import { Segments } from "./segments.js";
import { Sessions } from "./sessions.js";
import { Tail, type FoldLimits, type Tables } from "./tail.js";

const REST_MS = 5000;
const WORTH_FOLDING_BYTES = 2 ** 20;

export class Core {
  readonly tables: Tables;
  readonly tail: Tail;
  readonly writes: GroupCommit;
  readonly reports: Reports;
  /** The branches that are writing ahead of a commit, each with the epoch that it does so under. */
  readonly staging = new Map<Branch, number>();
  /** The refs of the unnamed cubbies that are being written ahead of a commit. */
  readonly stagingCubbies = new Set<number>();
  readonly #restTimer: NodeJS.Timeout;
  #rowAtLastCheck = 0;
  #purging: Promise<void> = Promise.resolve();
  #isClosing = false;

  constructor(database: Database, limits: FoldLimits, clock: Clock = systemClock) {
    this.tables = {
      database,
      sessions: new Sessions(database),
      branches: new Branches(database),
      segments: new Segments(database),
    };
    this.tail = new Tail(this.tables, limits);
    this.writes = new GroupCommit(database, clock);
    this.reports = new Reports(database);
    // A crash may have cut a delete short of its erasure.
    void this.erase();
    this.#restTimer = setInterval(() => this.#foldIfResting(), REST_MS).unref();
  }

  requireOpen(): void {
    if (this.#isClosing) throw new Error("The store is closed.");
  }

  async read<Result>(read: () => Result | Promise<Result>): Promise<Result> {
    this.requireOpen();
    return read();
  }

  /** Resolves with `absent` if there is no such branch. */
  async readBranch<Result>(
    key: string,
    absent: Result,
    read: (branch: Branch) => Result | Promise<Result>,
  ): Promise<Result> {
    this.requireOpen();
    const branch = this.tables.branches.byKey(key);
    return branch ? read(branch) : absent;
  }

  async write<Result>(write: Write<Result>): Promise<Result> {
    this.requireOpen();
    return this.writes.soon(write);
  }

  /** What it holds is out of reach at once, and goes with the next `erase`. */
  deleteBranch(branch: Branch, afterCommit: AfterCommit): void {
    const { branches } = this.tables;
    branches.detach(branch);
    afterCommit(() => {
      this.tail.forget(branch);
      branches.release(branch);
    });
  }

  /** Removes what deletes have left in the tables, the tail and the write-ahead log. */
  erase(): Promise<void> {
    this.#purging = this.purge()
      .then(() => emptyWriteAheadLog(this.tables.database))
      // The delete itself is safely stored, and SQLite's next checkpoint tries again.
      .catch(() => {});
    return this.#purging;
  }

  /** Removes the garbage, and the rows of the tail that have expired so far. */
  purge(): Promise<void> {
    // Read once, so that a stream of later deletes cannot keep this caller waiting.
    const { expiredRow } = this.tail;
    this.#purging = this.#purging
      .then(() => this.#removeInSteps(expiredRow))
      // A full disk loses nothing here: the next commit or delete carries on.
      .catch(() => {});
    return this.#purging;
  }

  /** Unlike `purge`, it rejects if it fails. */
  collectGarbage(): Promise<void> {
    return this.#removeInSteps(0);
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    clearInterval(this.#restTimer);
    this.writes.flush();
    this.tail.expireAll();
    await this.reports.rest();
    await this.erase();
    this.tables.database.close();
  }

  /** After a busy spell, the tail's copy in memory is given back. */
  #foldIfResting(): void {
    const isResting = this.tail.lastRow === this.#rowAtLastCheck;
    this.#rowAtLastCheck = this.tail.lastRow;
    if (!isResting || this.tail.size < WORTH_FOLDING_BYTES) return;
    this.tail.expireAll();
    void this.purge();
  }

  /** A step in each pass, so that nothing else waits. */
  async #removeInSteps(expiredRow: number): Promise<void> {
    const { database } = this.tables;
    while (this.tail.oldestRow <= expiredRow || hasGarbage(database, this.#stagingRefs())) {
      await this.writes.now((afterCommit) => {
        if (this.tail.oldestRow <= expiredRow) this.tail.write([], afterCommit);
        collectSomeGarbage(database, this.#stagingRefs());
      });
      await nextPass();
    }
  }

  #stagingRefs(): StagingRefs {
    const branches = [...this.staging].flatMap(([branch, epoch]) =>
      branch.epoch === epoch ? branch.ref : [],
    );
    return { branches, cubbies: [...this.stagingCubbies] };
  }
}
