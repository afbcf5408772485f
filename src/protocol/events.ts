/** What the server sends. History and the live stream carry the same events. */
import type { AIContent, Role, ToolResultContent } from "./content.js";
import type { RespondStatus } from "./inputs.js";
import type { PatchOperation } from "./json.js";

/** Present on every logged event. A notice, which is not in the log, has only the scope. */
export interface EventEnvelope {
  /** Counts from 1 on each branch, with no gaps. */
  sequenceNumber?: number;
  eventId?: string;
  sessionId?: string;
  branchId?: string;
}

export interface ResponderTarget {
  responderId?: string;
  responderGroup?: string;
  requiredCapabilities?: string[];
}

export interface Usage {
  inputTokenCount?: number;
  outputTokenCount?: number;
  totalTokenCount?: number;
}

interface TurnFields {
  /** The same as the run's `runtimeRunId`. */
  messageTurnId: string;
  conversationId: string;
  agentName: string;
}

interface RequestFields {
  requestId: string;
  sourceName: string;
  requestEventType: string;
}

interface ToolFields {
  callId: string;
  toolharnessName?: string;
  callType?: "Function" | "Skill" | "SubAgent" | "MultiAgent" | "MCPServer" | "OpenApi";
}

/** Each event type and its own fields. */
export interface EventFields {
  BRANCH_RUN_STARTED: { runtimeRunId: string; agentId: string; startedAt: string };
  BRANCH_RUN_COMPLETED: {
    runtimeRunId: string;
    agentId: string;
    completedAt: string;
    cancelled: boolean;
    errorType?: string;
    errorMessage?: string;
  };
  /** A listener heard this input during another run, so its own run never starts. */
  INPUT_JOINED: { runtimeRunId: string; joinedRunId: string };
  /** The events before this one are inherited. Without `fromMessageId`, no message is. */
  BRANCH_FORKED: { sourceBranchId: string; fromMessageId?: string; resolvedMessageIndex: number };
  MESSAGE_TURN_STARTED: TurnFields & { timestamp: string };
  MESSAGE_TURN_FINISHED: TurnFields & { timestamp: string; duration: string; usage?: Usage };
  MESSAGE_TURN_ERROR: TurnFields & {
    message: string;
    errorType?: string;
    isRetryable: boolean;
    isModelNotFound: boolean;
  };
  INTERRUPTION_HANDLED: { reason: string; source: string; eventFlowId?: string };
  AGENT_TURN_STARTED: { iteration: number };
  AGENT_TURN_FINISHED: { iteration: number };

  MESSAGE_STARTED: { messageId: string; role: Role; createdAt: string; authorName?: string };
  /** One finished part. For streamed text it repeats, whole, what the deltas spelled out. */
  CONTENT_ADDED: { messageId: string; content: AIContent };
  MESSAGE_COMPLETED: { messageId: string; status?: "stopped" | "failed" };
  TEXT_MESSAGE_START: { messageId: string; role: Role };
  TEXT_DELTA: { messageId: string; text: string };
  TEXT_MESSAGE_END: { messageId: string };
  REASONING_MESSAGE_START: { messageId: string; role: Role };
  REASONING_DELTA: { messageId: string; text: string; protectedData?: string };
  REASONING_MESSAGE_END: { messageId: string };
  /** The unfinished parts of this message are stale, and will be streamed again. */
  MODEL_CALL_RETRY: { messageId: string };

  TOOL_CALL_START: ToolFields & { name: string; messageId: string };
  TOOL_CALL_ARGS: { callId: string; argsJson: string };
  TOOL_CALL_END: { callId: string };
  TOOL_CALL_RESULT: ToolFields & {
    result: { text?: string; json?: unknown; content?: ToolResultContent[]; resultType?: string };
    name?: string;
    messageId?: string;
  };

  /** A change to the shared keys of one agent's state. The first one adds every shared key. */
  STATE_DELTA: { agentId: string; patch: PatchOperation[] };

  PERMISSION_REQUEST: {
    permissionId: string;
    sourceName: string;
    functionName: string;
    callId: string;
    description?: string;
    arguments?: Record<string, unknown>;
    expiresAt: string;
  };
  PERMISSION_APPROVED: { permissionId: string; sourceName: string };
  PERMISSION_DENIED: { permissionId: string; sourceName: string; reason: string };
  CLARIFICATION_REQUEST: {
    requestId: string;
    sourceName: string;
    question: string;
    agentName?: string;
    options?: string[];
    expiresAt: string;
  };
  CONTINUATION_REQUEST: {
    continuationId: string;
    sourceName: string;
    currentIteration: number;
    maxIterations: number;
    expiresAt: string;
  };
  /** A notice to the one connection that is to run the tool, so history never runs it again. */
  CLIENT_TOOL_INVOKE_REQUEST: {
    requestId: string;
    toolName: string;
    callId: string;
    arguments: Record<string, unknown>;
    description?: string;
    sourceName?: string;
    responsePolicy?: "firstValidResponseWins" | "targetedResponder";
    target?: ResponderTarget;
    visibility?: "allObservers" | "eligibleRespondersOnly";
    expiresAt?: string;
  };
  AGENT_REQUEST_STARTED: RequestFields & {
    expectedResponseEventType: string;
    responsePolicy: "firstValidResponseWins" | "targetedResponder";
    visibility: "allObservers" | "eligibleRespondersOnly";
    startedAt: string;
  };
  AGENT_REQUEST_RESOLVED: RequestFields & {
    responseEventType: string;
    responderId?: string;
    resolvedAt: string;
  };
  AGENT_REQUEST_EXPIRED: RequestFields & { timeout: number; expiredAt: string };
  AGENT_REQUEST_CANCELLED: RequestFields & { reason?: string; cancelledAt: string };
  /** A notice, on a plain WebSocket, that an answer was not accepted. */
  AGENT_RESPONSE_REJECTED: {
    requestId: string;
    responseEventType: string;
    status: RespondStatus;
    reason?: string;
    rejectedAt: string;
  };

  /** A notice, on a plain WebSocket, that a frame was refused. The socket stays open. */
  INPUT_REJECTED: { status: number; code: string; message: string; inputId?: string };
  /** A notice that the cursor is not in this log. Drop what you have: the whole log follows. */
  STREAM_RESET: { reason: string };
}

export type EventType = keyof EventFields;

export type EventOf<Type extends EventType> = { type: Type } & EventFields[Type] & EventEnvelope;

export type ProtocolEvent = { [Type in EventType]: EventOf<Type> }[EventType];

/** What `ctx.emit` and `ctx.publish` send. `from` is the agent's id. */
export interface CustomEvent<Payload = unknown> extends EventEnvelope {
  type: string;
  payload: Payload;
  from: string;
}

/** A request that a person answers. */
export type QuestionEvent =
  | EventOf<"PERMISSION_REQUEST">
  | EventOf<"CLARIFICATION_REQUEST">
  | EventOf<"CONTINUATION_REQUEST">;

export function eventIdOf(branchId: string, sequenceNumber: number): string {
  return `${branchId}:${sequenceNumber}`;
}

/** The id of a request, whichever field its type keeps it in. */
export function requestIdOf(event: QuestionEvent | EventOf<"CLIENT_TOOL_INVOKE_REQUEST">): string {
  switch (event.type) {
    case "PERMISSION_REQUEST":
      return event.permissionId;
    case "CONTINUATION_REQUEST":
      return event.continuationId;
    default:
      return event.requestId;
  }
}
