import type { KnownEvent } from "./events.js";

function guard<Type extends KnownEvent["type"]>(type: Type) {
  return (event: { type: string }): event is Extract<KnownEvent, { type: Type }> =>
    event.type === type;
}

export const isTextDeltaEvent = guard("TEXT_DELTA");
export const isToolCallStartEvent = guard("TOOL_CALL_START");
export const isPermissionRequestEvent = guard("PERMISSION_REQUEST");
export const isReasoningMessageStartEvent = guard("REASONING_MESSAGE_START");
export const isReasoningDeltaEvent = guard("REASONING_DELTA");
export const isReasoningMessageEndEvent = guard("REASONING_MESSAGE_END");
export const isMessageTurnFinishedEvent = guard("MESSAGE_TURN_FINISHED");
export const isMessageTurnErrorEvent = guard("MESSAGE_TURN_ERROR");
export const isClarificationRequestEvent = guard("CLARIFICATION_REQUEST");
export const isContinuationRequestEvent = guard("CONTINUATION_REQUEST");
export const isClientToolInvokeRequestEvent = guard("CLIENT_TOOL_INVOKE_REQUEST");
export const isAgentRequestResolvedEvent = guard("AGENT_REQUEST_RESOLVED");
export const isAgentRequestExpiredEvent = guard("AGENT_REQUEST_EXPIRED");
export const isAgentRequestCancelledEvent = guard("AGENT_REQUEST_CANCELLED");
export const isclientToolHarnessesRegisteredEvent = guard("CLIENT_TOOL_GROUPS_REGISTERED");
