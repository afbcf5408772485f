import type { ConversationMessage } from "../client/conversation/message.js";
import type { AgentEvent } from "../client/events.js";
import type { QuestionEvent } from "../protocol/events.js";
import type { Viewer } from "./viewer.js";

export interface PublishedEvent {
  type: string;
  payload: unknown;
}

/** A turn as it stands: ended, or waiting for an answer, an event or the clock. */
export interface TurnResult {
  runId: string;
  status: "completed" | "failed" | "cancelled" | "waiting" | "queued";
  /** What the agent said in this turn, joined by line feeds. Tool calls and results are left out. */
  text: string;
  messages: ConversationMessage[];
  published: PublishedEvent[];
  /** The questions that it waits for. */
  requests: readonly QuestionEvent[];
  error?: { type: string; message: string };
}

export function publishedIn(events: AgentEvent[]): PublishedEvent[] {
  return events.flatMap((event) =>
    "payload" in event ? [{ type: event.type, payload: event.payload }] : [],
  );
}

export function turnResult({ events, conversation }: Viewer, askedId: string): TurnResult {
  const joined = events.findLast(
    (event) => event.type === "INPUT_JOINED" && event.runtimeRunId === askedId,
  );
  const runId = joined?.type === "INPUT_JOINED" ? joined.joinedRunId : askedId;
  const indexOf = (type: string): number =>
    events.findLastIndex((e) => e.type === type && "runtimeRunId" in e && e.runtimeRunId === runId);
  const [start, end] = [indexOf("BRANCH_RUN_STARTED"), indexOf("BRANCH_RUN_COMPLETED")];

  const own = start === -1 ? [] : events.slice(start, end === -1 ? undefined : end);
  const ids = new Set(own.map((event) => event.type === "TEXT_MESSAGE_START" && event.messageId));
  const messages = conversation.messages.filter(({ id }) => ids.has(id));
  const result: TurnResult = {
    runId,
    status: start === -1 ? "queued" : "waiting",
    text: messages.flatMap(({ role, text }) => (role !== "user" && text) || []).join("\n"),
    messages,
    published: publishedIn(own),
    requests: start !== -1 && end === -1 ? conversation.requests : [],
  };

  const ending = events[end];
  if (ending?.type !== "BRANCH_RUN_COMPLETED") return result;
  const { cancelled, errorType, errorMessage = "" } = ending;
  if (errorType === undefined) return { ...result, status: cancelled ? "cancelled" : "completed" };
  return { ...result, status: "failed", error: { type: errorType, message: errorMessage } };
}
