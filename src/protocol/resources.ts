/** The bodies of the HTTP resources. */
import type { JsonObject } from "./json.js";
import type { SettingManifest } from "./manifest.js";

export type Metadata = Record<string, unknown>;

export interface Session {
  id: string;
  userId: string;
  createdAt: string;
  lastActivity: string;
  metadata: Metadata;
}

export interface CreateSessionRequest {
  sessionId?: string;
  metadata?: Metadata;
  /** For an operator: the user who is to own it. */
  userId?: string;
}

export interface UpdateSessionRequest {
  /** Merged shallowly; `null` deletes a key. */
  metadata: Metadata;
}

export interface SessionPage {
  limit?: number;
  offset?: number;
  /** The last session of the page before. Unlike an offset, it costs the same at any depth. */
  after?: Session;
}

export interface ListSessionsOptions extends SessionPage {
  sortBy?: "createdAt" | "lastActivity";
  sortDirection?: "asc" | "desc";
}

export interface SearchSessionsRequest extends SessionPage {
  /** Every key must match, compared as strings. */
  metadata?: Metadata;
}

export interface Branch {
  id: string;
  sessionId: string;
  name?: string;
  description?: string;
  tags?: string[];
  metadata?: Metadata;
  createdAt: string;
  lastActivity: string;
  messageCount: number;
  /** The branch's last event. */
  sequenceNumber: number;
  forkedFrom?: string;
  forkedAtMessageId?: string;
  forkedAtMessageIndex?: number;
  ancestors?: Record<string, string>;
  siblingIndex: number;
  totalSiblings: number;
  isOriginal: boolean;
  originalBranchId?: string;
  previousSiblingId?: string;
  nextSiblingId?: string;
  childBranches: string[];
  totalForks: number;
}

export interface UpdateBranchRequest {
  name?: string;
  description?: string;
  /** Replaces the tags. */
  tags?: string[];
  /** Merged shallowly; `null` deletes a key. */
  metadata?: Metadata;
}

export interface CreateBranchRequest extends UpdateBranchRequest {
  branchId?: string;
}

/** It has one of `fromMessageId` and `beforeMessageId`. */
export interface ForkBranchRequest extends UpdateBranchRequest {
  newBranchId?: string;
  /** Keep the messages up to and including this one. */
  fromMessageId?: string;
  /** Keep everything before the turn that this message belongs to. */
  beforeMessageId?: string;
  /** With `beforeMessageId`: send that turn's input to the fork, with this text if one is given. */
  resend?: { text?: string; responderId?: string };
}

export interface ForkedBranch extends Branch {
  /** The run that `resend` started. */
  runtimeRunId?: string;
}

export interface Content {
  contentId: string;
  version: string;
  name: string;
  contentType: string;
  sizeBytes: number;
  createdAt: string;
}

/** A file as an agent sees it. */
export interface Attachment {
  /** Pass it to `ctx.files.read`. Clients know it as `contentId`. */
  id: string;
  name: string;
  contentType: string;
  sizeBytes: number;
}

/** A path that serves a file without credentials, until it expires. It starts with `/`. */
export interface SignedUrl {
  url: string;
  expiresAt: string;
}

/** An agent's config, for all sessions or for one. A change to it is a JSON merge patch. */
export interface ConfigView {
  /** What is set at this level. */
  values: JsonObject;
  /** The result of all levels up to this one. A user sees only the `userWritable` keys. */
  effective: JsonObject;
  /** The names of the secrets that are set at this level. */
  secrets: string[];
  /** The settings that the agent declares. */
  settings: SettingManifest[];
  /** Why turns fail with this config, if they do. */
  problem?: string;
}

/** Both bounds are exclusive. With `before`, `limit` keeps the last events; else the first. */
export interface EventRange {
  after?: number;
  before?: number;
  limit?: number;
}

export interface BranchRun {
  runtimeRunId: string;
  agentId: string;
  sessionId: string;
  branchId: string;
  /** Only `R/runs/{runtimeRunId}` shows a run that is still `queued`. */
  status: "queued" | "active" | "completed" | "cancelled" | "failed";
  startedAt: string;
  completedAt?: string;
  error?: { type?: string; message?: string };
  backgroundTasks: unknown[];
}

/** An agent's shared keys, as of an event. */
export interface SharedState<State = JsonObject> {
  state: State;
  sequenceNumber: number;
}

export interface AgentSummary {
  id: string;
  name: string;
  version: string;
  createdAt: string;
  updatedAt: string;
  metadata?: Metadata;
}

export interface AgentVersion {
  version: string;
  deployedAt: string;
  current: boolean;
  sizeBytes: number;
}

export interface LogRecord {
  /** Rises with each line. Pass the last one as `after`. */
  id: number;
  time: string;
  level: "debug" | "info" | "warn" | "error";
  text: string;
  agentId?: string;
  sessionId?: string;
  branchId?: string;
}

export interface OperatorKey {
  id: string;
  name: string;
  /** A `deploy` key may only deploy, list versions and roll back. */
  scope: "full" | "deploy";
  createdAt: string;
}

export interface IssuedToken {
  token: string;
  expiresAt: string;
}

/** A question for staff. `GET /requests` lists the open ones. */
export interface ReviewRequest {
  requestId: string;
  agentId: string;
  sessionId: string;
  branchId: string;
  role: string;
  name: string;
  arguments?: Record<string, unknown>;
  description?: string;
  createdAt: string;
  expiresAt: string;
}

export interface ListRequestsOptions {
  role?: string;
  limit?: number;
  offset?: number;
}

/** Goes to `POST /requests/{requestId}/decision`, which answers with a `RespondResult`. */
export interface ReviewDecision {
  approved: boolean;
  reason?: string;
}

/** The body of every error response. `title` says what happened and what to do. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  code: string;
  errors: Record<string, string[]>;
}
