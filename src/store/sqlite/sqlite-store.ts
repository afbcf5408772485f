/** The `Store` interface over one connection. Start with tail.ts to see how a commit is kept. */
import { setImmediate as nextPass } from "node:timers/promises";
import type { AgentBundle } from "../../protocol/manifest.js";
import type { Metadata, ReviewRequest } from "../../protocol/resources.js";
import type {
  Append,
  BranchRow,
  Claim,
  LogPoint,
  Segment,
  SessionQuery,
  SessionRow,
  Snapshot,
  Store,
} from "../store.js";
import { writeAppends } from "./appends.js";
import { Branches, toBranchRow } from "./branches.js";
import { getBundle, pruneBundles, putBundle } from "./bundles.js";
import type { Database } from "./driver.js";
import { GroupCommit, type Write } from "./group-commit.js";
import { readJournal } from "./journals.js";
import { findMark } from "./marks.js";
import { findReview, listReviews } from "./reviews.js";
import { Segments } from "./segments.js";
import { Sessions } from "./sessions.js";
import { latestSnapshot } from "./snapshots.js";
import { Tail, type FoldLimits, type Tables } from "./tail.js";

export class SqliteStore implements Store {
  readonly #tables: Tables;
  readonly #tail: Tail;
  readonly #writes: GroupCommit;
  readonly #unlock: (() => void) | undefined;
  #purging: Promise<void> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(database: Database, limits: FoldLimits, unlock?: () => void) {
    this.#tables = {
      database,
      sessions: new Sessions(database),
      branches: new Branches(database),
      segments: new Segments(database),
    };
    this.#tail = new Tail(this.#tables, limits);
    this.#writes = new GroupCommit(database);
    this.#unlock = unlock;
    // A crash may have cut a delete short of its purge.
    void this.#purge();
  }

  async createSession(session: SessionRow, main: { key: string; id: string }): Promise<boolean> {
    return this.#write(() => {
      const ref = this.#tables.sessions.create(session);
      if (ref === undefined) return false;
      this.#tables.branches.create(ref, main, session.createdAt);
      return true;
    });
  }

  async getSession(id: string): Promise<SessionRow | undefined> {
    return this.#open().sessions.get(id);
  }

  async searchSessions(query: SessionQuery): Promise<SessionRow[]> {
    return this.#open().sessions.search(query);
  }

  async updateSession(
    id: string,
    time: number,
    change: (metadata: Metadata) => Metadata,
  ): Promise<SessionRow | undefined> {
    return this.#write((afterCommit) =>
      this.#tables.sessions.update(id, time, change, afterCommit),
    );
  }

  async deleteSession(id: string): Promise<boolean> {
    const { sessions, branches } = this.#tables;
    const existed = await this.#write((afterCommit) => {
      for (const branch of branches.ofSession(id)) {
        afterCommit(() => {
          this.#tail.forget(branch);
          branches.release(branch);
        });
      }
      return sessions.delete(id, afterCommit);
    });
    await this.#purge();
    return existed;
  }

  async listGrants(sessionId: string): Promise<[name: string, allowed: boolean][]> {
    return this.#open().sessions.listGrants(sessionId);
  }

  async getBranch(sessionId: string, branchId: string): Promise<BranchRow | undefined> {
    const branch = this.#open().branches.byId(sessionId, branchId);
    return branch && toBranchRow(branch);
  }

  async listBranches(sessionId: string): Promise<BranchRow[]> {
    return this.#open().branches.ofSession(sessionId).map(toBranchRow);
  }

  async nextWakes(limit: number, offset: number): Promise<BranchRow[]> {
    const { branches } = this.#open();
    return branches.nextWakes(this.#tail.unfoldedBranches, limit, offset).map(toBranchRow);
  }

  async claim(sessionId: string, branchId: string): Promise<Claim | undefined> {
    const { database, branches } = this.#open();
    const branch = branches.byId(sessionId, branchId);
    if (!branch) return undefined;
    return {
      branch: toBranchRow(branch),
      snapshot: latestSnapshot(database, branch.ref, branch.head.position),
      journal: readJournal(database, branch),
      epoch: branches.claim(branch),
    };
  }

  release(key: string, epoch: number): void {
    const branch = this.#tables.branches.claimed(key, epoch);
    if (branch) this.#tables.branches.release(branch);
  }

  async commit(appends: Append[]): Promise<string[]> {
    const tables = this.#open();
    return this.#writes.now((afterCommit) =>
      writeAppends(tables, this.#tail, appends, afterCommit),
    );
  }

  async readFrom(key: string, position: number): Promise<Segment[]> {
    const branch = this.#open().branches.byKey(key);
    return branch ? this.#tables.segments.readFrom(branch, position) : [];
  }

  async readBefore(key: string, position: number): Promise<Segment[]> {
    const branch = this.#open().branches.byKey(key);
    return branch ? this.#tables.segments.readBefore(branch, position) : [];
  }

  async locate(key: string, sequenceNumber: number): Promise<LogPoint | undefined> {
    const branch = this.#open().branches.byKey(key);
    return branch && this.#tables.segments.locate(branch, sequenceNumber);
  }

  async readSnapshot(key: string, position: number): Promise<Snapshot | undefined> {
    const branch = this.#open().branches.byKey(key);
    return branch && latestSnapshot(this.#tables.database, branch.ref, position);
  }

  async findMark(key: string, name: string): Promise<string | undefined> {
    const branch = this.#open().branches.byKey(key);
    return branch && findMark(this.#tables.database, branch, name);
  }

  async listReviews(query: Parameters<Store["listReviews"]>[0]): Promise<ReviewRequest[]> {
    return listReviews(this.#open().database, query);
  }

  async findReview(requestId: string): Promise<ReviewRequest | undefined> {
    return findReview(this.#open().database, requestId);
  }

  async putBundle(hash: string, bundle: AgentBundle): Promise<void> {
    return this.#write(() => putBundle(this.#tables.database, hash, bundle));
  }

  async getBundle(hash: string): Promise<AgentBundle | undefined> {
    return getBundle(this.#open().database, hash);
  }

  async pruneBundles(keep: string[]): Promise<void> {
    const { database } = this.#tables;
    return this.#write(() => pruneBundles(database, keep, [...this.#tail.unfoldedBranches]));
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    this.#writes.flush();
    this.#tail.expireAll();
    await this.#purge();
    this.#tables.database.close();
    this.#unlock?.();
  }

  #open(): Tables {
    if (this.#closing) throw new Error("The store is closed.");
    return this.#tables;
  }

  #write<Result>(write: Write<Result>): Promise<Result> {
    this.#open();
    return this.#writes.soon(write);
  }

  /** Folds until the rows expired so far are gone, a step in each pass so that nothing else waits. */
  #purge(): Promise<void> {
    // Read once, so that a stream of later deletes cannot keep this caller waiting.
    const { expiredRow } = this.#tail;
    this.#purging = this.#purging
      .then(async () => {
        while (this.#tail.firstRow <= expiredRow) {
          await this.#writes.now((afterCommit) => this.#tail.write([], afterCommit));
          await nextPass();
        }
      })
      // A full disk loses nothing here: the rows stay expired, and the next commit carries on.
      .catch(() => {});
    return this.#purging;
  }
}
