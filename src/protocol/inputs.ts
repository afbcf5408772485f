/** What clients send. Over WebSocket each is one frame; over HTTP each has a route. */
import type { Role, ToolResultContent } from "./content.js";
import type { ClientToolAugmentation, RunConfig } from "./run-config.js";

/** The path's scope wins over these. */
export interface InputScope {
  agentId?: string;
  sessionId?: string;
  branchId?: string;
}

interface TurnInputBase extends InputScope {
  /** Inputs to one branch with the same id make one turn, however often they are sent. */
  inputId?: string;
  runConfig?: RunConfig;
  /** The client that sent this, which gets the turn's client tool calls first. */
  responderId?: string;
}

export interface UserTextInput extends TurnInputBase {
  type: "USER_TEXT_INPUT";
  /** It may be empty if there are attachments. */
  text: string;
  /** The `contentId`s of files uploaded to this branch. */
  attachments?: string[];
}

export interface UserMessagesInput extends TurnInputBase {
  type: "USER_MESSAGES_INPUT";
  messages: { content: string; role?: Role }[];
}

/** An event for the agent's own handlers. Types in capitals belong to the protocol. */
export interface CustomInput<Payload = unknown> extends TurnInputBase {
  type: string;
  payload: Payload;
}

/** Goes to `R/inputs`. */
export type TurnInput = UserTextInput | UserMessagesInput | CustomInput;

export interface InputReceipt {
  runtimeRunId: string;
}

/** Goes to `R/interrupt`. */
export interface InterruptionRequest extends InputScope {
  type: "INTERRUPTION_REQUEST";
  reason?: string;
  source?: "User" | "System" | "Parent" | "Middleware";
  eventFlowId?: string;
  /** Stops only this run, active or queued, so that a late Stop cannot hit the next one. */
  runtimeRunId?: string;
}

interface ResponseBase extends InputScope {
  sourceName?: string;
  responderId?: string;
  responderGroup?: string;
  capabilities?: string[];
}

export type PermissionChoice = "ask" | "allow_always" | "deny_always";

export interface PermissionResponse extends ResponseBase {
  type: "PERMISSION_RESPONSE";
  permissionId: string;
  approved: boolean;
  reason?: string;
  choice?: PermissionChoice;
}

export interface ClarificationResponse extends ResponseBase {
  type: "CLARIFICATION_RESPONSE";
  requestId: string;
  question?: string;
  answer: string;
}

export interface ContinuationResponse extends ResponseBase {
  type: "CONTINUATION_RESPONSE";
  continuationId: string;
  approved: boolean;
  extensionAmount?: number;
}

export interface ClientToolInvokeResponse extends ResponseBase {
  type: "CLIENT_TOOL_INVOKE_RESPONSE";
  requestId: string;
  content: ToolResultContent[];
  success: boolean;
  errorMessage?: string;
  augmentation?: ClientToolAugmentation;
}

/** Goes to `R/responses`. */
export type RequestResponse =
  PermissionResponse | ClarificationResponse | ContinuationResponse | ClientToolInvokeResponse;

export type RespondStatus =
  | "accepted"
  | "notFound"
  | "alreadyResolved"
  | "timedOut"
  | "cancelled"
  | "responseTypeMismatch"
  | "targetMismatch"
  | "ambiguousRequest";

/** Always sent with status 200: a late or repeated answer is no fault of the client's. */
export interface RespondResult {
  status: RespondStatus;
  requestId: string;
  accepted: boolean;
  message?: string;
}

/** Goes to `R/responders`: replaces the tools that a connected client said it can run. */
export interface ClientToolsDeclaration extends InputScope {
  type: "CLIENT_TOOLS_DECLARATION";
  responderId: string;
  tools: string[];
}

export type AgentInputEvent =
  TurnInput | InterruptionRequest | RequestResponse | ClientToolsDeclaration;

const PROTOCOL_TYPE = /^[A-Z][A-Z0-9_]*$/;

export function isProtocolType(type: string): boolean {
  return PROTOCOL_TYPE.test(type);
}

/** The id of the request that a response answers, whichever field its type keeps it in. */
export function answeredRequestId(response: RequestResponse): string {
  switch (response.type) {
    case "PERMISSION_RESPONSE":
      return response.permissionId;
    case "CONTINUATION_RESPONSE":
      return response.continuationId;
    default:
      return response.requestId;
  }
}
