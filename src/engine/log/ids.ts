/**
 * Ids of runs, and of the messages and questions in them, start with the branch's key and a log
 * position. Whatever an id names is at or soon after that position, so no index is needed.
 */
import { flat } from "../../protocol/flat.js";

export function idAt(branchKey: string, position: number): string {
  return flat(branchKey, "-", position.toString(36));
}

/** `NaN` if it is not one of our ids. */
export function positionOf(id: string): number {
  const digits = /^[0-9a-z]+-([0-9a-z]{1,10})(-|$)/.exec(id)?.[1];
  return digits === undefined ? NaN : parseInt(digits, 36);
}

export function userMessageId(runId: string, index: number): string {
  return flat(runId, "-u", index + 1);
}

export function modelMessageId(replyId: string, step: number): string {
  return flat(replyId, "-a", step);
}

/** The server writes the user's messages, the model's, and tools' results. Agents write the rest. */
export function isWrittenByServer(messageId: string): boolean {
  return /-(u\d+|a\d+(t\d+)?)$/.test(messageId);
}
