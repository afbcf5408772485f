/** The messages and tool calls that have begun and not ended, as the events so far have them. */
import type { ProtocolEvent } from "../../protocol/events.js";

export interface OpenMessage {
  /** Undefined until its text block starts. */
  text: string | undefined;
  reasoning: string[];
  isReasoning: boolean;
  toolCallCount: number;
}

export interface OpenToolCall {
  name: string;
  /** The message that its result will be. */
  resultId: string;
}

/** The only events that matter here. */
export const MESSAGE_EVENTS = [
  "TEXT_DELTA",
  "MESSAGE_STARTED",
  "MESSAGE_COMPLETED",
  "TEXT_MESSAGE_START",
  "REASONING_DELTA",
  "REASONING_MESSAGE_START",
  "REASONING_MESSAGE_END",
  "MODEL_CALL_RETRY",
  "TOOL_CALL_START",
  "TOOL_CALL_END",
] as const;

export function followMessages(
  messages: Map<string, OpenMessage>,
  toolCalls: Map<string, OpenToolCall>,
  event: ProtocolEvent,
): void {
  if (event.type === "TOOL_CALL_END") toolCalls.delete(event.callId);
  const { messageId } = event as { messageId?: string };
  if (messageId === undefined) return;
  const message = messages.get(messageId)!;
  switch (event.type) {
    case "MESSAGE_STARTED":
      messages.set(messageId, {
        text: undefined,
        reasoning: [],
        isReasoning: false,
        toolCallCount: 0,
      });
      return;
    case "MESSAGE_COMPLETED":
      messages.delete(messageId);
      return;
    case "TEXT_MESSAGE_START":
      message.text = "";
      return;
    case "TEXT_DELTA":
      message.text += event.text;
      return;
    case "REASONING_MESSAGE_START":
      message.reasoning.push("");
      message.isReasoning = true;
      return;
    case "REASONING_DELTA":
      message.reasoning[message.reasoning.length - 1] += event.text;
      return;
    case "REASONING_MESSAGE_END":
      message.isReasoning = false;
      return;
    case "MODEL_CALL_RETRY":
      message.text &&= "";
      message.reasoning = [];
      return;
    case "TOOL_CALL_START":
      toolCalls.set(event.callId, {
        name: event.name,
        resultId: `${messageId}t${++message.toolCallCount}`,
      });
  }
}
