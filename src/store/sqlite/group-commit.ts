/** Runs the writes that arrive together in one transaction, and so with one sync. */
import type { Clock } from "../../protocol/clock.js";
import { afterLull } from "../lull.js";
import type { Database } from "./driver.js";

/** Defers a change to memory until the disk has it. After a failure it never runs. */
export type AfterCommit = (change: () => void) => void;

export type Write<Result> = (afterCommit: AfterCommit) => Result;

interface QueuedWrite {
  /** Returns the steps to take once the transaction has committed. */
  run(): (() => void)[];
  reject(error: unknown): void;
}

export class GroupCommit {
  readonly #database: Database;
  readonly #clock: Clock;
  #queue: QueuedWrite[] = [];
  #isWaiting = false;

  constructor(database: Database, clock: Clock) {
    this.#database = database;
    this.#clock = clock;
  }

  /** Waits for a lull, so that other writes can join. */
  soon<Result>(write: Write<Result>): Promise<Result> {
    if (!this.#isWaiting) this.#flushAfterLull();
    return new Promise((resolve, reject) => this.#queue.push(queued(write, resolve, reject)));
  }

  /** Commits before it returns. `write` goes first, so it finds memory and tables in agreement. */
  now<Result>(write: Write<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#queue.unshift(queued(write, resolve, reject));
      this.flush();
    });
  }

  flush(): void {
    const writes = this.#queue;
    if (writes.length === 0) return;
    this.#queue = [];

    let steps: (() => void)[];
    try {
      this.#database.run("BEGIN IMMEDIATE");
      steps = writes.flatMap((write) => (writes.length > 1 ? this.#isolate(write) : write.run()));
      this.#database.run("COMMIT");
    } catch (error) {
      for (const write of writes) write.reject(error);
      if (this.#database.inTransaction) this.#database.run("ROLLBACK");
      return;
    }
    for (const step of steps) step();
  }

  #flushAfterLull(): void {
    this.#isWaiting = true;
    afterLull(
      () => this.#queue.length,
      () => this.#clock.now(),
      () => {
        this.#isWaiting = false;
        this.flush();
      },
    );
  }

  /** A write that throws is undone alone, unless SQLite has given up the whole transaction. */
  #isolate(write: QueuedWrite): (() => void)[] {
    let steps: (() => void)[] = [];
    this.#database.run("SAVEPOINT write");
    try {
      steps = write.run();
    } catch (error) {
      if (!this.#database.inTransaction) throw error;
      this.#database.run("ROLLBACK TO write");
      write.reject(error);
    }
    this.#database.run("RELEASE write");
    return steps;
  }
}

function queued<Result>(
  write: Write<Result>,
  resolve: (result: Result) => void,
  reject: (error: unknown) => void,
): QueuedWrite {
  return {
    run() {
      const steps: (() => void)[] = [];
      const result = write((change) => steps.push(change));
      return [...steps, () => resolve(result)];
    },
    reject,
  };
}
