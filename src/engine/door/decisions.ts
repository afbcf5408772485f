/** Remembers how each question and review was closed, so that a late answer can be told why. */
import type { RespondResult, RespondStatus } from "../../protocol/inputs.js";
import type { BranchLog } from "../log/branch-log.js";

const MESSAGES: Partial<Record<RespondStatus, string>> = {
  notFound: "There is no such request on this branch.",
  alreadyResolved: "This request has already been answered.",
  timedOut: "This request expired before it was answered.",
  cancelled: "This request was cancelled.",
  responseTypeMismatch: "This request takes another type of response.",
  targetMismatch: "Another client was asked to run this tool.",
};

export function respondResult(status: RespondStatus, requestId: string): RespondResult {
  return { status, requestId, accepted: status === "accepted", message: MESSAGES[status] };
}

/** `laterStatus` is what any further answer will be told. */
export function closeRequest(log: BranchLog, requestId: string, laterStatus: RespondStatus): void {
  log.append(["decided", requestId]);
  log.mark(`request:${requestId}`, laterStatus);
  log.flush();
}

export async function lateResult(log: BranchLog, requestId: string): Promise<RespondResult> {
  const status = (await log.findMark(`request:${requestId}`)) as RespondStatus | undefined;
  await log.flushed();
  return respondResult(status ?? "notFound", requestId);
}
