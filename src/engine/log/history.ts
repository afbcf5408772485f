/** Reads messages and runs back out of a log. */
import type { HistoryCall, HistoryMessage } from "../../protocol/effects.js";
import type { EventOf } from "../../protocol/events.js";
import type { BranchRun } from "../../protocol/resources.js";
import { attachmentOf } from "./attachments.js";
import { positionOf } from "./ids.js";
import type { LogReader } from "./reader.js";
import { hasType } from "./records.js";

const DEFAULT_MESSAGES = 100;
/** A page stops early past this, so that it always fits in the agent's heap. */
const MAX_PAGE_CHARS = 8 * 2 ** 20;

export interface LogView {
  reader: LogReader;
  /** The position to read up to. */
  end: number;
}

/** The last messages that have text or files, oldest first. */
export async function readMessages(
  log: LogView,
  { limit = DEFAULT_MESSAGES, before }: HistoryCall,
): Promise<HistoryMessage[]> {
  // A message may end after a later one has started, so the scan starts at that one's end.
  const boundary = before === undefined ? undefined : await findMessageEnd(log, before);
  let isBeforeBoundary = before === undefined;
  const parts = new Map<string, Pick<HistoryMessage, "content" | "attachments">>();
  const messages: HistoryMessage[] = [];
  let chars = 0;

  for await (const page of log.reader.backward(boundary ?? log.end)) {
    for (const line of page) {
      if (hasType(line, "CONTENT_ADDED")) {
        const { messageId, content } = JSON.parse(line) as EventOf<"CONTENT_ADDED">;
        const found = parts.getOrInsert(messageId, { content: "" });
        const attachment = attachmentOf(content);
        if (attachment) (found.attachments ??= []).unshift(attachment);
        if (content.$type === "text") found.content = content.text + found.content;
      } else if (hasType(line, "MESSAGE_STARTED")) {
        const { messageId: id, role, createdAt } = JSON.parse(line) as EventOf<"MESSAGE_STARTED">;
        const found = parts.get(id);
        parts.delete(id);
        if (isBeforeBoundary && found) {
          messages.push({ id, role, ...found, timestamp: createdAt });
          chars += found.content.length;
          if (messages.length === limit || chars > MAX_PAGE_CHARS) return messages.reverse();
        }
        isBeforeBoundary ||= id === before;
      }
    }
  }
  return messages.reverse();
}

/** The position by which the message, and every message that started before it, has ended. */
async function findMessageEnd(log: LogView, messageId: string): Promise<number> {
  let position = positionOf(messageId);
  let found = false;
  for await (const page of log.reader.forward(position, log.end)) {
    for (const line of page) {
      position++;
      if (found && line === '["end"]') return position;
      found ||=
        hasType(line, "MESSAGE_STARTED") &&
        (JSON.parse(line) as EventOf<"MESSAGE_STARTED">).messageId === messageId;
    }
  }
  if (found) return position;
  throw new RangeError(`ctx.history: this branch has no message with the id "${messageId}".`);
}

export type RunRecord = Omit<BranchRun, "sessionId" | "branchId" | "backgroundTasks">;

/** Every run, oldest first. A fork inherits none. */
export async function readRuns(log: LogView): Promise<RunRecord[]> {
  const runs = new Map<string, RunRecord>();
  for await (const page of log.reader.forward(log.reader.own.start.position, log.end)) {
    for (const line of page) foldRun(runs, line);
  }
  return [...runs.values()];
}

/** A run that has started. For an input that a listener heard, it is the run that heard it. */
export async function readRun(log: LogView, runId: string): Promise<RunRecord | undefined> {
  if (!runId.startsWith(`${log.reader.own.key}-`)) return undefined;
  const runs = new Map<string, RunRecord>();
  for await (const page of log.reader.forward(positionOf(runId), log.end)) {
    for (const line of page) {
      if (!line.includes(runId)) continue;
      if (hasType(line, "INPUT_JOINED")) {
        const { runtimeRunId, joinedRunId } = JSON.parse(line) as EventOf<"INPUT_JOINED">;
        if (runtimeRunId === runId) return readRun(log, joinedRunId);
      }
      foldRun(runs, line);
      if (runs.get(runId)?.completedAt) return runs.get(runId);
    }
  }
  return runs.get(runId);
}

function foldRun(runs: Map<string, RunRecord>, line: string): void {
  if (hasType(line, "BRANCH_RUN_STARTED")) {
    const { runtimeRunId, agentId, startedAt } = JSON.parse(line) as EventOf<"BRANCH_RUN_STARTED">;
    runs.set(runtimeRunId, { runtimeRunId, agentId, startedAt, status: "active" });
  } else if (hasType(line, "BRANCH_RUN_COMPLETED")) {
    const event = JSON.parse(line) as EventOf<"BRANCH_RUN_COMPLETED">;
    const run = runs.get(event.runtimeRunId);
    if (run) Object.assign(run, endingOf(event));
  }
}

export function endingOf(
  event: EventOf<"BRANCH_RUN_COMPLETED">,
): Pick<RunRecord, "status" | "completedAt" | "error"> {
  const { completedAt, cancelled, errorType: type, errorMessage: message } = event;
  if (type !== undefined) return { completedAt, status: "failed", error: { type, message } };
  return { completedAt, status: cancelled ? "cancelled" : "completed" };
}
