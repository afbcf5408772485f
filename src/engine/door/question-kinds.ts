/** For each kind of question: how it is put, and what its answer, or the lack of one, comes to. */
import type { QuestionCall } from "../../protocol/effects.js";
import type { Outcome } from "../../protocol/errors.js";
import type { RequestResponse } from "../../protocol/inputs.js";
import type { Question } from "../log/records.js";
import { isoTime } from "../time.js";

export const PERSON_WAIT_MS = 7 * 86_400_000;
const TOOL_WAIT_MS = 30_000;

type RequestEvent = Question["event"];

export function defaultWaitMs(call: QuestionCall): number {
  return call.kind === "clientTool" ? TOOL_WAIT_MS : PERSON_WAIT_MS;
}

export function responseTypeOf(event: RequestEvent): string {
  return event.type.replace(/REQUEST$/, "RESPONSE");
}

export function requestEvent(
  call: QuestionCall,
  id: string,
  sourceName: string,
  expires: number,
): RequestEvent {
  const common = { sourceName, expiresAt: isoTime(expires) };
  switch (call.kind) {
    case "permission":
      return {
        type: "PERMISSION_REQUEST",
        permissionId: id,
        functionName: call.name,
        callId: call.callId ?? id,
        description: call.description,
        arguments: call.arguments,
        ...common,
      };
    case "clarification": {
      const { question, options } = call;
      return { type: "CLARIFICATION_REQUEST", requestId: id, question, options, ...common };
    }
    case "continuation": {
      const { currentIteration, maxIterations } = call;
      const counts = { currentIteration, maxIterations };
      return { type: "CONTINUATION_REQUEST", continuationId: id, ...counts, ...common };
    }
    case "clientTool":
      return {
        type: "CLIENT_TOOL_INVOKE_REQUEST",
        requestId: id,
        toolName: call.name,
        callId: call.callId ?? id,
        arguments: call.arguments ?? {},
        description: call.description,
        ...common,
      };
  }
}

export function outcomeOfAnswer(response: RequestResponse): Outcome {
  switch (response.type) {
    case "PERMISSION_RESPONSE":
      return { value: { approved: response.approved, reason: response.reason } };
    case "CLARIFICATION_RESPONSE":
      return { value: response.answer };
    case "CONTINUATION_RESPONSE":
      return { value: { approved: response.approved, extensionAmount: response.extensionAmount } };
    case "CLIENT_TOOL_INVOKE_RESPONSE": {
      if (response.success)
        return { value: { content: response.content, augmentation: response.augmentation } };
      const message = response.errorMessage ?? "The client's tool failed.";
      return { error: { name: "ClientToolError", message } };
    }
  }
}

/** A question that can be refused counts as refused. The others reject. */
export function outcomeOfSilence(event: RequestEvent, name: string, reason: string): Outcome {
  if (event.type === "PERMISSION_REQUEST")
    return {
      value: { approved: false, reason, overtaken: name === "RequestCancelledError" || undefined },
    };
  if (event.type === "CONTINUATION_REQUEST") return { value: { approved: false } };
  return { error: { name, message: reason } };
}

export function expiryReason(event: RequestEvent): string {
  if (event.type !== "CLIENT_TOOL_INVOKE_REQUEST") return "Nobody answered in time.";
  return `No client ran the tool "${event.toolName}" in time. It must be connected and have it.`;
}
