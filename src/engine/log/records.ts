/**
 * What a branch's log holds. This is the stored format. Events are objects, stored as clients get
 * them but without the envelope; the other records are arrays, and never leave the server.
 */
import type { Role } from "../../protocol/content.js";
import type { Caller } from "../../protocol/contract.js";
import type { CustomEvent, EventOf, ProtocolEvent, QuestionEvent } from "../../protocol/events.js";
import type { JsonObject, PatchOperation } from "../../protocol/json.js";
import type { Attachment, ReviewRequest } from "../../protocol/resources.js";
import type { TreeChange } from "../../protocol/sandbox.js";

export interface Input {
  runId: string;
  agentId: string;
  type: string;
  payload: unknown;
  caller: Caller;
  time: number;
  inputId?: string;
  responderId?: string;
  /** How many agents have passed it on, for one that an agent published. */
  hops?: number;
  /** What enters the transcript, if it is not just the payload's text from the user. */
  messages?: { role: Role; content: string }[];
}

export interface StopRequest {
  reason: string;
  source: string;
  eventFlowId?: string;
}

/** A turn that has given up its instance while it waits. */
export interface Parking {
  wakeAt: number | null;
  listens: string[];
}

export interface StateHeader {
  version: number;
  shared: string[];
  /** The hash of the code that last opened the state. */
  bundle: string;
}

export interface Question {
  id: string;
  /** The key of the call that waits for the answer. */
  callKey: string;
  event: QuestionEvent | EventOf<"CLIENT_TOOL_INVOKE_REQUEST">;
  /** The last event of its asking. */
  sequenceNumber: number;
  askedAt: number;
  expiresAt: number;
  /** For a client tool, the client that was told to run it; empty if that one has no id. */
  responderId?: string;
}

export interface Schedule {
  agentId: string;
  key: string;
  at: number;
  cron?: string;
  timeZone?: string;
  payload: unknown;
}

export interface StoredFile extends Attachment {
  createdAt: number;
  /** The key of the branch that keeps its bytes. */
  owner: string;
}

export interface CubbyState {
  version: string;
  pageCount: number;
  /** The fingerprints of the migrations applied. */
  migrations: string[];
  /** Its content is the pages checkpointed by this position, and then the diffs in this range. */
  checkpointAt: number;
  diffsFrom: number | null;
  diffsTo: number;
}

/** Some of a sandbox's changes. Its new blobs are in the same commit. */
export interface SandboxStep {
  /** Its own place in the log, and that of the sandbox's step before it. */
  position: number;
  previous: number | null;
  changes: TreeChange[];
  /** Set on the step that completes a version. */
  version?: { number: number; time: number; cause: string };
}

export interface Summary {
  text: string;
  position: number;
}

export interface TurnUsage {
  inputTokens: number;
  outputTokens: number;
  cost: number;
}

export type TimedCall = [
  kind: string,
  target: string,
  startMs: number,
  durationMs: number,
  error?: string,
];

/** A patch that is all shared is stored only in the `STATE_DELTA` that comes next. */
export type PatchRecord = [kind: "patch", agentId: string, patch?: PatchOperation[]];

export type PrivateRecord =
  /** A fork starts here. It inherits no turn, input, question, review or schedule. */
  | [kind: "fork"]
  /** Stands, in prompts, for the messages that start before its position. */
  | [kind: "summary", summary: Summary]
  | [kind: "usage", usage: TurnUsage]
  | [kind: "cubby", name: string, changes: Partial<CubbyState>, diff?: string]
  | [kind: "sandbox", name: string, step: SandboxStep]
  /** The sandbox's steps after this position never became a version. */
  | [kind: "sandbox.rewind", name: string, position: number | null]
  | [kind: "file", file: StoredFile]
  | [kind: "unfile", id: string]
  | [kind: "schedule", schedule: Schedule]
  | [kind: "unschedule", agentId: string, key: string]
  /** The server run that wrote the events after this sequence number. */
  | [kind: "generation", id: string, after: number]
  | [kind: "input", input: Input]
  /** The input leaves the queue without a turn of its own. */
  | [kind: "dequeue", runId: string]
  /** The first queued input starts its turn. */
  | [kind: "begin", bundle: string, time: number]
  | [kind: "stop", request: StopRequest]
  | [kind: "park", parking: Parking | null]
  /** The executor died while it ran this turn alone. */
  | [kind: "death"]
  /** The calls that the open turn has made since it began, or last parked. */
  | [kind: "effects", calls: TimedCall[], omitted: number]
  | [kind: "end"]
  | [kind: "state", agentId: string, header: StateHeader, data?: JsonObject]
  | PatchRecord
  | [kind: "question", question: Question]
  | [kind: "assign", questionId: string, responderId: string]
  | [kind: "review", review: ReviewRequest]
  /** A question or a review is no longer open. */
  | [kind: "decided", id: string];

export type LogRecord = PrivateRecord | ProtocolEvent | CustomEvent;

/** A shared patch that could not be applied has no `STATE_DELTA`, and counts as empty. */
export function patchOf(record: PatchRecord, next: LogRecord | undefined): PatchOperation[] {
  const isDelta = next && "type" in next && next.type === "STATE_DELTA";
  return record[2] ?? (isDelta ? (next as EventOf<"STATE_DELTA">).patch : []);
}

/** Tells a stored event's type without parsing it. `type` is always its first member. */
export function hasType(line: string, type: ProtocolEvent["type"]): boolean {
  return line.startsWith(type, 9) && line.startsWith('{"') && line[9 + type.length] === '"';
}
