/** The `Store` interface over one connection. Start with tail.ts to see how a commit is kept. */
import { clearInterval, setInterval } from "node:timers";
import { setImmediate as nextPass } from "node:timers/promises";
import type { RiskAutonomyDataPoint, ScoreRecord } from "../../protocol/evals.js";
import type { AgentBundle } from "../../protocol/manifest.js";
import type { Metadata, ReviewRequest } from "../../protocol/resources.js";
import type {
  Spending,
  UsageDimension,
  UsageFilter,
  UsageRecord,
  UsageTotals,
} from "../../protocol/usage.js";
import type {
  Period,
  ScoreFilter,
  ScoreGrouping,
  ScoreRow,
  ScoreTotals,
  ToolTotals,
} from "../evals.js";
import type {
  Append,
  BranchDetails,
  BranchRow,
  Claim,
  LogPoint,
  Page,
  Segment,
  SessionQuery,
  SessionRow,
  SharedCubbyWrite,
  Snapshot,
  Store,
} from "../store.js";
import { writeAppends } from "./appends.js";
import { readBlob } from "./blobs.js";
import { Branches, mainBranchRow, toBranchRow, type Branch } from "./branches.js";
import { getBundle, pruneBundles, putBundle } from "./bundles.js";
import { readPages } from "./checkpoints.js";
import type { Database } from "./driver.js";
import { emptyWriteAheadLog } from "./erasure.js";
import { addScore, listRiskAndAutonomy, listScores, sumScores, sumToolCalls } from "./evals.js";
import { GroupCommit, type Write } from "./group-commit.js";
import { readJournal } from "./journals.js";
import { findMark } from "./marks.js";
import { listValues, updateValue } from "./named-values.js";
import { findReview, listReviews } from "./reviews.js";
import { Segments } from "./segments.js";
import { Sessions } from "./sessions.js";
import {
  findReceipt,
  getSharedCubby,
  readSharedPages,
  writeSharedCubby,
} from "./shared-cubbies.js";
import { latestSnapshot } from "./snapshots.js";
import { Tail, type FoldLimits, type Tables } from "./tail.js";
import { addUsage, listUsage, spentSince, sumUsage, updateUsage } from "./usage.js";
import {
  deleteSomeOfUser,
  listUserCubbies,
  listUserSessionIds,
  readBranchScores,
  readUserUsage,
} from "./users.js";

const REST_MS = 5000;
const WORTH_FOLDING_BRANCHES = 100;

export class SqliteStore implements Store {
  readonly #tables: Tables;
  readonly #tail: Tail;
  readonly #writes: GroupCommit;
  readonly #unlock: (() => void) | undefined;
  readonly #restTimer: NodeJS.Timeout;
  #rowAtLastCheck = 0;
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
    this.#restTimer = setInterval(() => this.#foldIfResting(), REST_MS).unref();
  }

  async createSession(session: SessionRow, main: { key: string; id: string }): Promise<boolean> {
    return this.#write(() => {
      const ref = this.#tables.sessions.create(session);
      return ref !== undefined && this.#tables.branches.create(ref, mainBranchRow(session, main));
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
      for (const branch of branches.ofSession(id)) afterCommit(() => this.#forget(branch));
      return sessions.delete(id, afterCommit);
    });
    if (existed) await this.#erase();
    return existed;
  }

  async listGrants(sessionId: string): Promise<[name: string, allowed: boolean][]> {
    return this.#open().sessions.listGrants(sessionId);
  }

  async listValues(scope: Parameters<Store["listValues"]>[0]): Promise<[string, string][]> {
    const { database } = this.#open();
    const owner = this.#ownerOfValues(scope);
    return owner === undefined ? [] : listValues(database, owner, scope.prefix ?? "");
  }

  async updateValue(
    scope: { sessionId?: string; name: string },
    change: (value: string | undefined) => string | undefined,
  ): Promise<boolean> {
    return this.#write(() => {
      const owner = this.#ownerOfValues(scope);
      if (owner === undefined) return false;
      updateValue(this.#tables.database, owner, scope.name, change);
      return true;
    });
  }

  async createBranch(branch: BranchRow): Promise<boolean> {
    const { sessions, branches } = this.#tables;
    return this.#write((afterCommit) => {
      const ref = sessions.refOf(branch.sessionId);
      if (ref === undefined || !branches.create(ref, branch)) return false;
      sessions.saveActivity(ref, branch.lastActivity, afterCommit);
      return true;
    });
  }

  async updateBranch(
    sessionId: string,
    branchId: string,
    change: (details: BranchDetails) => BranchDetails,
  ): Promise<boolean> {
    const { branches } = this.#tables;
    return this.#write((afterCommit) => {
      const branch = branches.byId(sessionId, branchId);
      if (branch) branches.updateDetails(branch, change, afterCommit);
      return branch !== undefined;
    });
  }

  async deleteBranches(keys: string[]): Promise<void> {
    const { sessions, branches } = this.#open();
    // Folding needs memory and tables to agree, so this shares no transaction with an append.
    this.#writes.flush();
    await this.#writes.now((afterCommit) => {
      for (const branch of keys.flatMap((key) => branches.byKey(key) ?? [])) {
        sessions.foldActivity(branch.sessionRef, afterCommit);
        branches.delete(branch);
        afterCommit(() => this.#forget(branch));
      }
    });
    await this.#erase();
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
    const refused = this.#writes.now((afterCommit) =>
      writeAppends(tables, this.#tail, appends, afterCommit),
    );
    // Not awaited, because the other branches in this commit are waiting.
    if (appends.some(({ removedBlobs }) => removedBlobs)) void this.#erase();
    return refused;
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

  async readBlob(key: string, id: string): Promise<Uint8Array | undefined> {
    const branch = this.#open().branches.byKey(key);
    return branch && readBlob(this.#tables.database, branch.ref, id);
  }

  async readPages(
    key: string,
    cubby: string,
    position: number,
    after: number,
    limit: number,
  ): Promise<Page[]> {
    const { database, branches } = this.#open();
    const branch = branches.byKey(key);
    return branch ? readPages(database, branch.ref, { cubby, position, after, limit }) : [];
  }

  async getSharedCubby(name: string): Promise<string | undefined> {
    return getSharedCubby(this.#open().database, name);
  }

  async readSharedPages(name: string, after: number, limit: number): Promise<Page[]> {
    return readSharedPages(this.#open().database, name, after, limit);
  }

  async writeSharedCubby(write: SharedCubbyWrite): Promise<boolean> {
    const { database, branches } = this.#tables;
    const { receipt } = write;
    return this.#write(() => {
      if (receipt && !branches.claimed(receipt.branchKey, receipt.epoch)) return false;
      return writeSharedCubby(database, write);
    });
  }

  async findReceipt(name: string, branchKey: string, call: string): Promise<string | undefined> {
    return findReceipt(this.#open().database, name, branchKey, call);
  }

  async listReviews(query: Parameters<Store["listReviews"]>[0]): Promise<ReviewRequest[]> {
    return listReviews(this.#open().database, query);
  }

  async findReview(requestId: string): Promise<ReviewRequest | undefined> {
    return findReview(this.#open().database, requestId);
  }

  async reserveUsage(
    userId: string,
    since: number | undefined,
    decide: (spent: Spending) => UsageRecord,
  ): Promise<UsageRecord> {
    const { database } = this.#tables;
    return this.#write(() => {
      const record = decide(
        since === undefined ? { tokens: 0, cost: 0 } : spentSince(database, userId, since),
      );
      addUsage(database, record);
      return record;
    });
  }

  async putUsage(record: UsageRecord): Promise<void> {
    return this.#write(() => updateUsage(this.#tables.database, record));
  }

  async listUsage(filter: UsageFilter, offset: number, limit: number): Promise<UsageRecord[]> {
    return listUsage(this.#open().database, filter, offset, limit);
  }

  async sumUsage(filter: UsageFilter, dimensions: UsageDimension[]): Promise<UsageTotals[]> {
    return sumUsage(this.#open().database, filter, dimensions);
  }

  async addScore(score: ScoreRow): Promise<boolean> {
    const { database, branches } = this.#tables;
    return this.#write(() => {
      const branch = branches.byId(score.record.sessionId, score.record.branchId);
      if (branch) addScore(database, branch.ref, score);
      return branch !== undefined;
    });
  }

  async listScores(filter: ScoreFilter): Promise<ScoreRecord[]> {
    return listScores(this.#open().database, filter);
  }

  async sumScores(filter: ScoreFilter, grouping: ScoreGrouping): Promise<ScoreTotals[]> {
    return sumScores(this.#open().database, filter, grouping);
  }

  async listRiskAndAutonomy(period: Period): Promise<RiskAutonomyDataPoint[]> {
    return listRiskAndAutonomy(this.#open().database, period);
  }

  async sumToolCalls(period: Period): Promise<ToolTotals[]> {
    return sumToolCalls(this.#open().database, period);
  }

  async listUserSessionIds(userId: string): Promise<string[]> {
    return listUserSessionIds(this.#open().database, userId);
  }

  async listUserCubbies(userId: string): Promise<string[]> {
    return listUserCubbies(this.#open().database, userId);
  }

  async readUserUsage(
    userId: string,
    after: UsageRecord | undefined,
    limit: number,
  ): Promise<UsageRecord[]> {
    return readUserUsage(this.#open().database, userId, after, limit);
  }

  async readBranchScores(key: string, offset: number, limit: number): Promise<ScoreRecord[]> {
    const branch = this.#open().branches.byKey(key);
    return branch ? readBranchScores(this.#tables.database, branch.ref, offset, limit) : [];
  }

  async deleteUserRecords(userId: string): Promise<void> {
    for (let hasMore = true; hasMore;) {
      hasMore = await this.#write(() => deleteSomeOfUser(this.#tables.database, userId));
    }
    await this.#erase();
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

  /** After a busy spell, the tail's copy in memory is given back. */
  #foldIfResting(): void {
    const isResting = this.#tail.lastRow === this.#rowAtLastCheck;
    this.#rowAtLastCheck = this.#tail.lastRow;
    if (!isResting || [...this.#tail.unfoldedBranches].length < WORTH_FOLDING_BRANCHES) return;
    this.#tail.expireAll();
    void this.#purge();
  }

  async #close(): Promise<void> {
    clearInterval(this.#restTimer);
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

  /** A session's ref, `null` for the server, or nothing if there is no such session. */
  #ownerOfValues({ sessionId }: { sessionId?: string }): number | null | undefined {
    return sessionId === undefined ? null : this.#tables.sessions.refOf(sessionId);
  }

  #forget(deleted: Branch): void {
    this.#tail.forget(deleted);
    this.#tables.branches.release(deleted);
  }

  /** Removes what a delete has left in the tail and the write-ahead log. */
  #erase(): Promise<void> {
    this.#purging = this.#purge()
      .then(() => emptyWriteAheadLog(this.#tables.database))
      // The delete itself is safely stored, and SQLite's next checkpoint tries again.
      .catch(() => {});
    return this.#purging;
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
