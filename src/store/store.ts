/**
 * What the engine needs from a database. The store orders and keeps lines of text; what they mean
 * is the engine's business. Times are milliseconds since 1970.
 *
 * A method that writes resolves only once its change is synced to disk, and no read shows a change
 * before that. Writes made in one pass of the event loop share one transaction and one sync.
 */
import type { ScoreRecord } from "../protocol/evals.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { Metadata, ReviewRequest } from "../protocol/resources.js";
import type {
  Spending,
  UsageDimension,
  UsageFilter,
  UsageRecord,
  UsageTotals,
} from "../protocol/usage.js";
import type { EvalsStore, ToolCallRow } from "./evals.js";

export interface SessionRow {
  id: string;
  userId: string;
  createdAt: number;
  /** The latest of `createdAt`, its last update and its branches' `lastActivity`. */
  lastActivity: number;
  metadata: Metadata;
}

/** A place in a branch's log: how many records, and how many of those events, come before it. */
export interface LogPoint {
  position: number;
  sequence: number;
}

/** What is kept about a branch outside its log, so that listing needs no replay. */
export interface BranchSummary {
  lastActivity: number;
  messageCount: number;
  /** When the branch next needs the engine: 0 while it has work in hand, `null` for never. */
  wakeAt: number | null;
  /** The hash of the bundle that an open turn runs on. */
  pinnedBundle: string | null;
}

/** Where a fork's inherited log ends. The records before `at` are read from the source. */
export interface ForkPoint {
  sourceId: string;
  at: LogPoint;
  /** The last inherited message, unless there is none. */
  messageId?: string;
  messageCount: number;
  turnCount: number;
  /** The inherited messages that the fork cuts short. */
  unfinished?: string[];
}

/** Kept as JSON, and never looked into by the store. */
export interface BranchDetails {
  name?: string;
  description?: string;
  tags?: string[];
  metadata?: Metadata;
  fork?: ForkPoint;
  /** An input for a new fork, kept here until its log has it. */
  firstInput?: unknown;
}

export interface BranchRow extends BranchSummary {
  /** Names the log. Unique in the store, and never used again after a delete. */
  key: string;
  sessionId: string;
  id: string;
  createdAt: number;
  head: LogPoint;
  details: BranchDetails;
}

export type Page = [number: number, bytes: Uint8Array];

/**
 * Versions of a cubby's pages, as of a position in a log. Earlier versions are kept, and several
 * checkpoints may add pages at one position.
 */
export interface Checkpoint {
  cubby: string;
  position: number;
  pages: Page[];
}

/** `end` is the first byte that is left out. */
export interface ByteRange {
  start: number;
  end: number;
}

/** A cubby that several conversations use. It has no history, only its latest pages. */
export interface SharedCubbyWrite {
  name: string;
  /** For a cubby that is deleted with its user. */
  userId?: string;
  /** The `state` that must be current, or undefined for a new cubby. */
  expected: string | undefined;
  state: string;
  pages: Page[];
  /**
   * Remembers the call that made this write. The branch's other receipts for this cubby are dropped,
   * except for those whose `scope` is this one's or is in `keepScopes`.
   */
  receipt?: {
    branchKey: string;
    /** Of the branch's claim, which must still hold. */
    epoch: number;
    scope: string;
    call: string;
    result: string;
    keepScopes: string[];
  };
}

export interface SessionQuery {
  /** Only this user's sessions. */
  userId?: string;
  /** Every key must match the session's value as a string (see `metadataText`). */
  metadata?: Record<string, string>;
  sortBy: "createdAt" | "lastActivity";
  sortDirection: "asc" | "desc";
  /**
   * Only those that come after this place in the order. If no session has the id any more, all those
   * with this very time count as after it, so that none is missed.
   */
  after?: { time: number; id: string };
  offset: number;
  limit: number;
}

/** Consecutive records of one log. Each is a line of JSON, so it holds no line feed. */
export interface Segment {
  start: LogPoint;
  records: string[];
}

export interface Snapshot {
  at: LogPoint;
  /** One line of JSON. */
  body: string;
}

/** One branch's part of a commit. It is stored whole or not at all. */
export interface Append {
  key: string;
  epoch: number;
  /** Where `records` go. It must be the log's head. */
  start: LogPoint;
  records: string[];
  summary: BranchSummary;
  /** Cuts the branch's journal to its first `keep` lines, if given, then adds these lines of JSON. */
  journal?: { keep?: number; lines: string[] };
  /** Names to remember for `findMark`, each with its value. A later value replaces an earlier. */
  marks?: [name: string, value: string][];
  snapshot?: Snapshot;
  checkpoints?: Checkpoint[];
  /** Bytes that belong to this branch, by an id of its own. Storing an id again changes nothing. */
  blobs?: [id: string, bytes: Uint8Array][];
  /** Applied after `blobs`. */
  removedBlobs?: string[];
  openedReviews?: ReviewRequest[];
  closedReviews?: string[];
  toolCalls?: ToolCallRow[];
  /** Standing answers to permission requests, by tool name. They hold for the whole session. */
  grants?: [name: string, allowed: boolean][];
}

/** The right to write a branch, with what is needed to wake it. */
export interface Claim {
  epoch: number;
  branch: BranchRow;
  /** The latest one. */
  snapshot: Snapshot | undefined;
  journal: string[];
}

export interface Store extends EvalsStore {
  /** Resolves `false`, and changes nothing, if the session's id is taken. */
  createSession(session: SessionRow, mainBranch: { key: string; id: string }): Promise<boolean>;
  getSession(id: string): Promise<SessionRow | undefined>;
  searchSessions(query: SessionQuery): Promise<SessionRow[]>;
  /** Stores what `change` makes of the current metadata. If it throws, the call rejects. */
  updateSession(
    id: string,
    time: number,
    change: (metadata: Metadata) => Metadata,
  ): Promise<SessionRow | undefined>;
  /** Removes the session with all that its branches hold, and ends their claims. */
  deleteSession(id: string): Promise<boolean>;
  listGrants(sessionId: string): Promise<[name: string, allowed: boolean][]>;

  /**
   * Small named texts, in order of name. They are the whole server's or, with `sessionId`, deleted
   * with that session.
   */
  listValues(scope: {
    sessionId?: string;
    prefix?: string;
  }): Promise<[name: string, value: string][]>;
  /**
   * Stores what `change` makes of the current text; undefined is no text. If it throws, the call
   * rejects. Resolves `false` if there is no such session.
   */
  updateValue(
    scope: { sessionId?: string; name: string },
    change: (value: string | undefined) => string | undefined,
  ): Promise<boolean>;

  /** Its log is empty, and starts at `head`. Resolves `false` if the id is taken or the session gone. */
  createBranch(branch: BranchRow): Promise<boolean>;
  /** Stores what `change` makes of the details. If it throws, the call rejects. */
  updateBranch(
    sessionId: string,
    branchId: string,
    change: (details: BranchDetails) => BranchDetails,
  ): Promise<boolean>;
  /** Removes them in one transaction, with all that they hold, and ends their claims. */
  deleteBranches(keys: string[]): Promise<void>;
  getBranch(sessionId: string, branchId: string): Promise<BranchRow | undefined>;
  /** Oldest first. */
  listBranches(sessionId: string): Promise<BranchRow[]>;
  /** The branches that have a `wakeAt`, earliest first, less those that another node has claimed. */
  nextWakes(limit: number, offset: number): Promise<BranchRow[]>;

  /**
   * Makes the caller the branch's one writer. Appends already made under the earlier epoch are
   * either in the claim or refused.
   */
  claim(sessionId: string, branchId: string): Promise<Claim | undefined>;
  release(key: string, epoch: number): void;
  /**
   * Resolves with the keys of the appends that were refused, for a stale epoch, a `start` that is
   * not the head, a `keep` that is not a count, or a record or journal line that is empty or holds
   * a line feed; the others are stored. After a rejection, all or none of them are.
   * A commit with a bulky append (see `isBulky`) may be overtaken by other branches' commits. Its own
   * branch must wait for it, and be claimed again if it fails.
   */
  commit(appends: Append[]): Promise<string[]>;

  /**
   * Consecutive segments, oldest first, of about `READ_BYTES` in all. They may begin early, but
   * leave out no record after `position`. The result is empty only if there is no such record.
   * Like every read, it gives only what this branch holds, and nothing that a fork inherits.
   */
  readFrom(key: string, position: number): Promise<Segment[]>;
  /** The same, going back: the last segment holds the record just before `position`. */
  readBefore(key: string, position: number): Promise<Segment[]>;
  /** The start of the segment that holds the event with this sequence number (from 1). */
  locate(key: string, sequenceNumber: number): Promise<LogPoint | undefined>;
  /** The latest snapshot taken at or before `position`. */
  readSnapshot(key: string, position: number): Promise<Snapshot | undefined>;
  findMark(key: string, name: string): Promise<string | undefined>;

  /** A range may reach past the end. */
  readBlob(key: string, id: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  /** The latest version, at or before `position`, of the next `limit` pages after page `after`. */
  readPages(
    key: string,
    cubby: string,
    position: number,
    after: number,
    limit: number,
  ): Promise<Page[]>;

  /** Its `state`, if it has been written. */
  getSharedCubby(name: string): Promise<string | undefined>;
  readSharedPages(name: string, after: number, limit: number): Promise<Page[]>;
  /**
   * Resolves `false`, and changes nothing, if `expected` is not the current state or the receipt's
   * claim has ended. A later claim either finds the receipt or has caused that refusal.
   */
  writeSharedCubby(write: SharedCubbyWrite): Promise<boolean>;
  findReceipt(name: string, branchKey: string, call: string): Promise<string | undefined>;

  /** Open reviews, oldest first. */
  listReviews(query: { role?: string; offset: number; limit: number }): Promise<ReviewRequest[]>;
  /** A review is still found after it closes, so that a late decision can be told why. */
  findReview(requestId: string): Promise<ReviewRequest | undefined>;

  /**
   * Stores the record that `decide` makes, given what the user's records from `since` on are charged
   * (nothing, without `since`). No other reservation for that user comes between the two. If `decide`
   * throws, the call rejects.
   */
  reserveUsage(
    userId: string,
    since: number | undefined,
    decide: (spent: Spending) => UsageRecord,
  ): Promise<UsageRecord>;
  /** Replaces the record with this id, if it is still there. Records outlive their sessions. */
  putUsage(record: UsageRecord): Promise<void>;
  /** Newest first. */
  listUsage(filter: UsageFilter, offset: number, limit: number): Promise<UsageRecord[]>;
  /** One row for each combination of the dimensions, in their order. */
  sumUsage(filter: UsageFilter, dimensions: UsageDimension[]): Promise<UsageTotals[]>;

  /** Oldest first. */
  listUserSessionIds(userId: string): Promise<string[]>;
  /** The names of the shared cubbies that were written with this `userId`. */
  listUserCubbies(userId: string): Promise<string[]>;
  /** The next `limit` records after that one, oldest first. */
  readUserUsage(
    userId: string,
    after: UsageRecord | undefined,
    limit: number,
  ): Promise<UsageRecord[]>;
  /** In the order they were added, so that a new score moves no page. */
  readBranchScores(key: string, offset: number, limit: number): Promise<ScoreRecord[]>;
  /** Removes what outlives a user's sessions: usage and cubbies. It may take several transactions. */
  deleteUserRecords(userId: string): Promise<void>;

  putBundle(hash: string, bundle: AgentBundle): Promise<void>;
  getBundle(hash: string): Promise<AgentBundle | undefined>;
  /** Removes the bundles that are neither in `keep` nor pinned, unless another node is running. */
  pruneBundles(keep: string[]): Promise<void>;

  /** Finishes the writes in hand. Later calls reject. */
  close(): Promise<void>;
}

export const READ_BYTES = 256 * 1024;

/** The database is out of reach, or has no room. A write may have been stored all the same. */
export class StoreUnavailableError extends Error {
  override readonly name = "StoreUnavailableError";
}

/** Whether a write was rejected because the disk has no room, or will not take it. */
export function isDiskFailure(error: unknown): boolean {
  // Only the driver's own error has the code. An agent's SQL can raise one with any message.
  const isFromDriver = error instanceof Error && "errcode" in error;
  return isFromDriver && /disk is full|disk I\/O error/.test(error.message);
}

/** Events are JSON objects, and clients may see them. Every other record is a JSON array. */
export function isEventRecord(record: string): boolean {
  return record.startsWith("{");
}

/** A metadata value as searches compare it. */
export function metadataText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
