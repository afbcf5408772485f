/** An open cubby: runs a call on its file, and reports what the call changed. */
import { closeSync, fstatSync, openSync } from "node:fs";
import type { CubbyFile, SqlLimits, SqlReply, SqlRequest } from "../protocol/sql.js";
import { removeWorkingFile } from "./cache-folder.js";
import { applyMigrations, planStatements, runStatements } from "./calls.js";
import { type Progress, captureChange } from "./changes.js";
import { Connection } from "./connection.js";
import { CacheError, type Done, FullError, RemovedError, SqlError, failure } from "./errors.js";
import { bestEffort } from "./sweep.js";
import { parseVersion } from "./version.js";
import { WalReader } from "./wal.js";

export type Call = Extract<SqlRequest, { kind: "run" | "migrate" }>;

/** At this length the WAL is copied into the file and written over, which is cheaper than growing. */
const WAL_FRAMES = 64;

export class Cubby {
  readonly #connection: Connection;
  readonly #wal: WalReader;
  /** Held from the start, so that the cubby keeps working if its files are removed. */
  readonly #descriptors: number[] = [];

  /** Takes over the working file at `path`, and removes it if it cannot be opened. */
  constructor(
    readonly file: CubbyFile,
    readonly path: string,
    readonly progress: Progress,
    limits: SqlLimits,
  ) {
    try {
      const database = this.#hold(path);
      const { lastInsertRowid } = parseVersion(progress.version);
      this.#connection = new Connection(path, limits, lastInsertRowid);
      this.#wal = new WalReader(database, this.#hold(`${path}-wal`));
      // SQLite would have made a new, empty file in its place.
      if (this.#isRemoved()) throw new RemovedError();
    } catch (error) {
      const cause = this.#isRemoved() ? new RemovedError() : error;
      this.close();
      throw cause;
    }
  }

  /** If this throws, the file is ahead of the log or damaged, and must not be used again. */
  call(call: Call): SqlReply {
    let reply: Done = { status: "done" };
    let mayWrite = call.kind === "migrate";
    try {
      if (call.kind === "migrate") {
        applyMigrations(this.#connection, call.migrations);
      } else {
        const plans = planStatements(this.#connection, call.statements);
        mayWrite = plans.some((plan) => plan.mayWrite);
        if (mayWrite && call.readOnly) return { status: "wouldWrite" };
        reply.results = runStatements(this.#connection, plans, call.statements, call.wantsRows);
      }
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      // A commit that met a full disk can look complete in the WAL, though SQLite gave it up.
      if (error instanceof FullError && this.#wal.readCommit()) throw error;
      reply = failure(error.message);
    }
    if (!mayWrite) return reply;

    const { lastInsertRowid } = this.#connection;
    reply.change = captureChange(this.#wal, this.progress, lastInsertRowid, !!call.checkpoint);
    if (this.#wal.hasLeftovers || this.#wal.length > 4 * WAL_FRAMES) this.#foldWal("TRUNCATE");
    else if (this.#wal.length >= WAL_FRAMES) this.#foldWal("RESTART");
    return reply;
  }

  /** Closes the cubby. If its file can be made whole, `keep` may move it before it is removed. */
  close(keep?: () => void): void {
    const isWhole = keep && bestEffort(() => this.#settle());
    bestEffort(() => this.#connection.close());
    for (const descriptor of this.#descriptors) closeSync(descriptor);
    if (isWhole) bestEffort(keep);
    removeWorkingFile(this.path);
  }

  /** Says whether the file alone now holds just what `progress` describes. */
  #settle(): boolean {
    if (this.#isRemoved() || this.progress.pageCount === 0 || this.#wal.readCommit()) return false;
    this.#foldWal("RESTART");
    return true;
  }

  #foldWal(mode: "RESTART" | "TRUNCATE"): void {
    const { busy } = this.#connection.own(`PRAGMA wal_checkpoint(${mode})`)!;
    if (busy) throw new CacheError("The cubby's cache is busy. Try again.");
    this.#wal.restart();
  }

  #isRemoved(): boolean {
    const [database] = this.#descriptors;
    return database !== undefined && fstatSync(database).nlink === 0;
  }

  #hold(path: string): number {
    const descriptor = openSync(path, "r");
    this.#descriptors.push(descriptor);
    return descriptor;
  }
}
