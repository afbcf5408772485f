/** The names and types of events, as an application sees them. */
import type {
  CustomEvent,
  EventEnvelope,
  EventOf,
  EventType,
  ProtocolEvent,
  QuestionEvent,
} from "../protocol/events.js";

const SERVER_TYPES = [
  "BRANCH_RUN_STARTED",
  "BRANCH_RUN_COMPLETED",
  "INPUT_JOINED",
  "BRANCH_FORKED",
  "MESSAGE_TURN_STARTED",
  "MESSAGE_TURN_FINISHED",
  "MESSAGE_TURN_ERROR",
  "INTERRUPTION_HANDLED",
  "AGENT_TURN_STARTED",
  "AGENT_TURN_FINISHED",
  "MESSAGE_STARTED",
  "CONTENT_ADDED",
  "MESSAGE_COMPLETED",
  "TEXT_MESSAGE_START",
  "TEXT_DELTA",
  "TEXT_MESSAGE_END",
  "REASONING_MESSAGE_START",
  "REASONING_DELTA",
  "REASONING_MESSAGE_END",
  "MODEL_CALL_RETRY",
  "TOOL_CALL_START",
  "TOOL_CALL_ARGS",
  "TOOL_CALL_END",
  "TOOL_CALL_RESULT",
  "STATE_DELTA",
  "PERMISSION_REQUEST",
  "PERMISSION_APPROVED",
  "PERMISSION_DENIED",
  "CLARIFICATION_REQUEST",
  "CONTINUATION_REQUEST",
  "CLIENT_TOOL_INVOKE_REQUEST",
  "AGENT_REQUEST_STARTED",
  "AGENT_REQUEST_RESOLVED",
  "AGENT_REQUEST_EXPIRED",
  "AGENT_REQUEST_CANCELLED",
  "AGENT_RESPONSE_REJECTED",
  "INPUT_REJECTED",
  "STREAM_RESET",
] as const satisfies EventType[];

const INPUT_TYPES = [
  "USER_TEXT_INPUT",
  "USER_MESSAGES_INPUT",
  "INTERRUPTION_REQUEST",
  "PERMISSION_RESPONSE",
  "CLARIFICATION_RESPONSE",
  "CONTINUATION_RESPONSE",
  "CLIENT_TOOL_INVOKE_RESPONSE",
  "CLIENT_TOOLS_DECLARATION",
] as const;

/** Names that the HPD protocol has and Dormer never sends. Code that mentions them compiles. */
const RESERVED_TYPES = [
  "CLIENT_TOOL_GROUPS_REGISTERED",
  "MIDDLEWARE_ERROR",
  "MIDDLEWARE_PROGRESS",
  "MIDDLEWARE_STATE_SNAPSHOT",
  "MIDDLEWARE_STATE_CHANGED",
  "MIDDLEWARE_PIPELINE_START",
  "MIDDLEWARE_PIPELINE_END",
  "STATE_SNAPSHOT",
  "ITERATION_START",
  "ITERATION_CONTEXT_SNAPSHOT",
  "COLLAPSED_TOOLS_VISIBLE",
  "COLLAPSING_STATE",
  "CONTAINER_EXPANDED",
  "PERMISSION_CHECK",
  "CIRCUIT_BREAKER_TRIGGERED",
  "HISTORY_REDUCTION_CACHE",
  "CHECKPOINT",
  "INTERNAL_PARALLEL_TOOL_EXECUTION",
  "INTERNAL_RETRY",
  "INTERNAL_MESSAGE_PREPARED",
  "FUNCTION_RETRY",
  "DELTA_SENDING_ACTIVATED",
  "PLAN_MODE_ACTIVATED",
  "NESTED_AGENT_INVOKED",
  "DOCUMENT_PROCESSED",
  "REQUEST_EVENT_PROCESSED",
  "AGENT_DECISION",
  "AGENT_COMPLETION",
  "SCHEMA_CHANGED",
  "COMPACTION",
  "PLAN_UPDATED",
  "EVENT_DROPPED",
] as const;

type ReservedType = (typeof RESERVED_TYPES)[number];
type TypeName = (typeof SERVER_TYPES)[number] | (typeof INPUT_TYPES)[number] | ReservedType;

// The annotation asks for every `EventType`, so a name missing above fails to compile.
export const EventTypes: { readonly [Name in TypeName | EventType]: Name } = Object.fromEntries(
  [...SERVER_TYPES, ...INPUT_TYPES, ...RESERVED_TYPES].map((name) => [name, name]),
) as { [Name in TypeName]: Name };

type CharactersOf<Text> = Text extends `${infer First}${infer Rest}`
  ? First | CharactersOf<Rest>
  : never;

/** A name with a small letter in it. A plain `string` would keep `event.type` from narrowing. */
export type CustomEventType = `${string}${CharactersOf<"abcdefghijklmnopqrstuvwxyz">}${string}`;

/** What an agent sends with `ctx.emit` or `ctx.publish`. */
export interface AgentCustomEvent<Payload = unknown> extends CustomEvent<Payload> {
  type: CustomEventType;
}

export type ReservedEvent = {
  [Type in ReservedType]: { type: Type; [field: string]: unknown } & EventEnvelope;
}[ReservedType];

export type KnownEvent = ProtocolEvent | ReservedEvent;

export type AgentEvent = KnownEvent | AgentCustomEvent;

export type ClientToolInvokeRequest = EventOf<"CLIENT_TOOL_INVOKE_REQUEST">;

export function isQuestionEvent(event: AgentEvent): event is QuestionEvent {
  return (
    event.type === "PERMISSION_REQUEST" ||
    event.type === "CLARIFICATION_REQUEST" ||
    event.type === "CONTINUATION_REQUEST"
  );
}

/** Whether the event ends a request, in any of the three ways. */
export function isRequestEndEvent(
  event: AgentEvent,
): event is Extract<KnownEvent, { type: `AGENT_REQUEST_${"RESOLVED" | "EXPIRED" | "CANCELLED"}` }> {
  return (
    event.type === "AGENT_REQUEST_RESOLVED" ||
    event.type === "AGENT_REQUEST_EXPIRED" ||
    event.type === "AGENT_REQUEST_CANCELLED"
  );
}
