/** Everything that an agent's code can do to the world. Each passes one door in the server. */
import type { Role, ToolResultContent } from "./content.js";
import type { JsonObject, PatchOperation } from "./json.js";
import type { ModelCall, ToolOutcome } from "./models.js";
import type { SentContent } from "./parts.js";
import type { Attachment } from "./resources.js";
import type { ClientToolAugmentation } from "./run-config.js";
import type { SandboxCall } from "./sandbox.js";
import type { Statement } from "./sql.js";

/** Effects with no result. The code goes on at once, and the server keeps their order. */
export type Output =
  | { kind: "message.start"; messageId: string; role: Role }
  | { kind: "message.text"; messageId: string; text: string }
  | { kind: "message.attach"; messageId: string; contentId: string }
  | { kind: "message.end"; messageId: string; stopped?: boolean }
  | { kind: "emit" | "publish"; type: string; payload?: unknown }
  /** Sent on waking. `data` is the whole state, if it is new or was migrated. */
  | { kind: "state.open"; version: number; shared: string[]; data?: JsonObject }
  | { kind: "state.patch"; patch: PatchOperation[] }
  /** The event types that this instance hears in mid-turn. */
  | { kind: "listen"; types: string[] }
  | ({ kind: "tool.result"; callId: string } & ToolOutcome)
  | { kind: "model.close"; stream: string }
  | { kind: "close"; failed?: boolean };

export interface FetchCall {
  kind: "fetch";
  url: string;
  method: string;
  headers: [string, string][];
  /** Base64. */
  body?: string;
  parts?: SentContent["parts"];
  redirect: "follow" | "manual" | "error";
}

/** The next part of the body of the fetch whose call had the key `response`. */
export interface FetchReadCall {
  kind: "fetch.read";
  response: string;
}

export interface BodyPart {
  /** Base64. */
  data: string;
  done: boolean;
}

export interface FetchResult extends BodyPart {
  status: number;
  statusText: string;
  headers: [string, string][];
  /** Where redirects led. This is journalled, so it leaves out the request's own query. */
  redirect?: { url: string; keepsQuery: boolean };
}

export interface HistoryCall {
  kind: "history";
  limit?: number;
  before?: string;
}

export interface HistoryMessage {
  id: string;
  role: Role;
  content: string;
  timestamp: string;
  attachments?: Attachment[];
}

interface Deadline {
  timeoutMs?: number;
}

interface NamedAction extends Deadline {
  name: string;
  arguments?: Record<string, unknown>;
  description?: string;
  /** The model's tool call that it is for. */
  callId?: string;
}

export interface PermissionOutcome {
  approved: boolean;
  reason?: string;
  /** The user wrote something new instead of answering. */
  overtaken?: boolean;
}

export interface ClientToolResult {
  content: ToolResultContent[];
  augmentation?: ClientToolAugmentation;
}

export type QuestionCall =
  | (NamedAction & { kind: "permission" })
  | (NamedAction & { kind: "clientTool" })
  | (Deadline & { kind: "clarification"; question: string; options?: string[] })
  | (Deadline & { kind: "continuation"; currentIteration: number; maxIterations: number });

export interface ReviewCall extends NamedAction {
  kind: "review";
  role: string;
}

export interface SqlCall {
  kind: "sql";
  alias: string;
  /** More than one run as a transaction. */
  statements: Statement[];
  wantsRows: boolean;
}

export type FileCall =
  | { kind: "file.read"; contentId: string; offset: number }
  | ({ kind: "file.write"; name: string; contentType?: string } & SentContent);

/** It has one of `in`, `at` and `cron`. */
export interface ScheduleCall {
  kind: "schedule";
  key: string;
  in?: number;
  at?: number;
  cron?: string;
  timeZone?: string;
  payload?: unknown;
}

/** Effects with a result, which the turn's journal keeps. */
export type Call =
  | FetchCall
  | FetchReadCall
  | HistoryCall
  | QuestionCall
  | ReviewCall
  | SqlCall
  | FileCall
  | ScheduleCall
  | ModelCall
  | SandboxCall
  | { kind: "part"; data: string }
  | { kind: "unschedule"; key: string };

/** Requests that a replay may add or leave out. */
export const READ_METHODS = ["GET", "HEAD", "OPTIONS"];
