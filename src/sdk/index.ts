/** `dormer`: what an agent's author imports. */
export type { Caller, CloseReason as OnCloseReason, SessionInfo } from "../protocol/contract.js";
export type { HistoryMessage } from "../protocol/effects.js";
export {
  ClientToolError,
  OutcomeUnknownError,
  RequestCancelledError,
  RequestExpiredError,
  StreamInterruptedError,
} from "../protocol/errors.js";
export type { Attachment } from "../protocol/resources.js";
export type { RunConfig } from "../protocol/run-config.js";
export { StateLimitError, StateValueError } from "../state/errors.js";
export { DeltaState } from "../state/delta-state.js";
export { type AgentConfig, BaseAgent, type Listener } from "./base-agent.js";
export type {
  ActionRequest,
  AgentContext,
  ConfigChange,
  Context,
  ContinuationResult,
  Files,
  HistoryOptions,
  MessageHandle,
  PermissionResult,
  ScheduleTime,
} from "./context.js";
export type * from "./cubby.js";
export { OnClose, OnEvent, OnStart } from "./decorators.js";
export type {
  AgentInput,
  Event,
  InboundEvent,
  KnownEventTypes,
  ReviewInput,
  ScheduleInput,
} from "./events.js";
export type { KnownCubbies, KnownModels, KnownSettings } from "./known.js";
export type * from "./models.js";
export type * from "./sandbox.js";
export { type SandboxTools, sandboxTools } from "./sandbox-tools.js";
export { type Schema, type Tool, type ToolContext, type ToolSet, tool } from "./tool.js";
export type { FinishReason, TokenUsage } from "../protocol/models.js";
