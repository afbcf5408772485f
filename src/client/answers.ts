/** Turns a question and a plain answer into the response that the protocol wants. */
import type { QuestionEvent } from "../protocol/events.js";
import type {
  ContinuationResponse,
  PermissionResponse,
  RequestResponse,
} from "../protocol/inputs.js";
import { createValidationError } from "./errors.js";

interface Answers {
  PERMISSION_REQUEST: boolean | Pick<PermissionResponse, "approved" | "reason" | "choice">;
  CONTINUATION_REQUEST: boolean | Pick<ContinuationResponse, "approved" | "extensionAmount">;
  CLARIFICATION_REQUEST: string;
}

export type AnswerTo<Question extends QuestionEvent> = Answers[Question["type"]];

export function responseTo(
  request: QuestionEvent,
  answer: AnswerTo<QuestionEvent>,
): RequestResponse {
  const { sourceName } = request;
  if (request.type === "CLARIFICATION_REQUEST") {
    if (typeof answer !== "string") throw createValidationError("Answer this with a string.");
    const { requestId, question } = request;
    return { type: "CLARIFICATION_RESPONSE", sourceName, requestId, question, answer };
  }

  if (typeof answer === "string") throw createValidationError("Answer this with true or false.");
  const decision = { sourceName, ...(typeof answer === "boolean" ? { approved: answer } : answer) };
  return request.type === "PERMISSION_REQUEST"
    ? { ...decision, type: "PERMISSION_RESPONSE", permissionId: request.permissionId }
    : { ...decision, type: "CONTINUATION_RESPONSE", continuationId: request.continuationId };
}
