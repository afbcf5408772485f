/** `dormer/client`: talks to a Dormer server from a browser or from Node, with no dependencies. */
export type * from "../protocol/content.js";
export type * from "../protocol/definitions.js";
export type * from "../protocol/evals.js";
export type {
  EventEnvelope,
  EventFields,
  EventOf,
  EventType,
  ProtocolEvent,
  QuestionEvent,
  ResponderTarget,
  Usage,
} from "../protocol/events.js";
export { requestIdOf } from "../protocol/events.js";
export type {
  AgentInputEvent,
  ClarificationResponse,
  ClientToolInvokeResponse,
  ClientToolsDeclaration,
  ContinuationResponse,
  CustomInput,
  InputReceipt,
  InputScope,
  InterruptionRequest,
  PermissionChoice,
  PermissionResponse,
  RequestResponse,
  RespondResult,
  RespondStatus,
  TurnInput,
  UserMessagesInput,
  UserTextInput,
} from "../protocol/inputs.js";
export type * from "../protocol/inspection.js";
export type { JsonObject, JsonValue, PatchOperation } from "../protocol/json.js";
export type * from "../protocol/resources.js";
export * from "../protocol/run-config.js";
export type {
  SandboxDifference,
  SandboxEntry,
  SandboxSummary,
  SandboxVersion,
} from "../protocol/sandbox.js";
export type { Budgets, Price, UsageRecord, UsageTotals } from "../protocol/usage.js";

export type { AnswerTo } from "./answers.js";
export type { AttachmentSource } from "./attachments.js";
export * from "./chat-manager.js";
export * from "./chat-session.js";
export * from "./client.js";
export type { AgentClientConfig, HttpOptions, WebSocketClass } from "./config.js";
export * from "./conversation/conversation.js";
export type { LiveConversation, WatchOptions } from "./conversation/live-conversation.js";
export type { ConversationMessage, MessageAttachment } from "./conversation/message.js";
export {
  AgentError,
  createAbortError,
  createNetworkError,
  createTimeoutError,
  createValidationError,
  parseErrorResponse,
  type AgentErrorOptions,
} from "./errors.js";
export * from "./events.js";
export * from "./guards.js";
export { AgentHttpApi } from "./http/api.js";
export type { ScorePage } from "./http/evals.js";
export type { Scope } from "./http/paths.js";
export type { ConnectionStatus } from "./live/stream.js";
export type { Subscription } from "./live/dispatcher.js";
export type { RunCompletedEvent } from "./live/runs.js";
export { SseParser } from "./live/sse-parser.js";
export * from "./tools/builders.js";
export {
  ClientToolRegistry,
  type ClientToolHandler,
  type ClientToolOptions,
} from "./tools/registry.js";
export * from "./transports.js";
