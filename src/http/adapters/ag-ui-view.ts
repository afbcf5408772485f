/** A run as AG-UI events. */
import { type EventOf, type QuestionEvent, requestIdOf } from "../../protocol/events.js";
import type { PatchOperation } from "../../protocol/json.js";
import type { SharedState } from "../../protocol/resources.js";
import {
  type Asked,
  type Block,
  type LinkedFile,
  type ToolCall,
  type View,
  asText,
  outputOf,
} from "./view.js";

const APPROVAL_SCHEMA = {
  type: "object",
  properties: { approved: { type: "boolean" }, reason: { type: "string" } },
  required: ["approved"],
};

export interface Message {
  id: string;
  role: string;
  content?: unknown;
  toolCallId?: string;
  toolCalls?: unknown[];
}

export interface Thread {
  threadId: string;
  runId: string;
  shared: SharedState;
  /** The client's messages. They are only ever sent back to it, to take others away. */
  messages: Message[];
  /** Those of them that the run may have written, in an earlier stream. */
  fromRun: Set<Message>;
}

export class AgUiView implements View {
  /** What the client holds. Before `begin`, what it was sent in earlier streams. */
  #messages = new Map<string, Message>();
  #answeredCalls = new Set<string | undefined>();

  constructor(private readonly thread: Thread) {}

  /** Whatever a broken stream left with the client is taken away, since it is sent again. */
  begin(): object[] {
    const { threadId, runId, shared, messages, fromRun } = this.thread;
    const kept = messages.filter((each) => !fromRun.has(each) || this.#messages.has(each.id));
    this.#messages = new Map(kept.map((message) => [message.id, message]));
    this.#answeredCalls = new Set(kept.map(({ toolCallId }) => toolCallId));
    return [
      { type: "RUN_STARTED", threadId, runId },
      { type: "STATE_SNAPSHOT", snapshot: shared.state },
      ...(kept.length < messages.length ? [this.#snapshot()] : []),
    ];
  }

  startBlock(block: Block): object[] {
    const messageId = messageIdOf(block);
    if (block.kind === "text")
      return [{ type: "TEXT_MESSAGE_START", messageId, role: "assistant" }];
    return [
      { type: "REASONING_START", messageId },
      { type: "REASONING_MESSAGE_START", messageId, role: "reasoning" },
    ];
  }

  append(block: Block, delta: string): object[] {
    const messageId = messageIdOf(block);
    const isText = block.kind === "text";
    const message = this.#message(messageId, isText ? "assistant" : "reasoning");
    message.content = asText(message.content ?? "") + delta;
    const type = isText ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT";
    return [{ type, messageId, delta }];
  }

  endBlock(block: Block): object[] {
    const types =
      block.kind === "text" ? ["TEXT_MESSAGE_END"] : ["REASONING_MESSAGE_END", "REASONING_END"];
    return types.map((type) => ({ type, messageId: messageIdOf(block) }));
  }

  retract(blocks: Block[], open: Block | undefined): object[] {
    for (const block of blocks) {
      // A client keeps reasoning that a snapshot leaves out, so that is emptied instead.
      if (block.kind === "reasoning") this.#message(block.id, "reasoning").content = "";
      else this.#messages.delete(block.messageId);
    }
    return [...(open ? this.endBlock(open) : []), this.#snapshot()];
  }

  toolCall({ callId: toolCallId, name, messageId, argsJson }: ToolCall): object[] {
    const call = { id: toolCallId, type: "function", function: { name, arguments: argsJson } };
    (this.#message(messageId, "assistant").toolCalls ??= []).push(call);
    return [
      { type: "TOOL_CALL_START", toolCallId, toolCallName: name, parentMessageId: messageId },
      { type: "TOOL_CALL_ARGS", toolCallId, delta: argsJson },
      { type: "TOOL_CALL_END", toolCallId },
    ];
  }

  toolResult(event: EventOf<"TOOL_CALL_RESULT">): object[] {
    const { callId: toolCallId, messageId = toolCallId } = event;
    if (this.#answeredCalls.has(toolCallId)) return [];
    const content = asText(outputOf(event));
    Object.assign(this.#message(messageId, "tool"), { toolCallId, content });
    return [{ type: "TOOL_CALL_RESULT", messageId, toolCallId, content, role: "tool" }];
  }

  file(file: LinkedFile): object[] {
    return this.custom("dormer.file", file);
  }

  custom(name: string, value: unknown): object[] {
    return [{ type: "CUSTOM", name, value }];
  }

  patchState(delta: PatchOperation[], sequenceNumber: number): object[] {
    const isInSnapshot = sequenceNumber <= this.thread.shared.sequenceNumber;
    return isInSnapshot ? [] : [{ type: "STATE_DELTA", delta }];
  }

  pause(asked: Asked[]): object[] {
    const tools = asked.filter((each) => each.type === "CLIENT_TOOL_INVOKE_REQUEST");
    const questions = asked.filter((each) => each.type !== "CLIENT_TOOL_INVOKE_REQUEST");
    // A call that the agent's code made, and no model, has not been shown yet.
    const calls = tools
      .filter(({ callId, requestId }) => callId === requestId && !this.#messages.has(callId))
      .flatMap(({ callId, toolName: name, arguments: args }) =>
        this.toolCall({ callId, name, messageId: callId, argsJson: JSON.stringify(args) }),
      );
    const outcome =
      questions.length > 0
        ? { type: "interrupt", interrupts: questions.map(toInterrupt) }
        : { type: "success", pendingToolCallIds: tools.map(({ callId }) => callId) };
    return [...calls, this.#finished(outcome)];
  }

  finish(wasCancelled: boolean): object[] {
    return [this.#finished({ type: wasCancelled ? "cancelled" : "success" })];
  }

  fail(message: string, code: string): object[] {
    return [{ type: "RUN_ERROR", message, code }];
  }

  #finished(outcome: object): object {
    const { threadId, runId } = this.thread;
    return { type: "RUN_FINISHED", threadId, runId, outcome };
  }

  #message(id: string, role: string): Message {
    return this.#messages.getOrInsert(id, { id, role });
  }

  /** A copy, since the messages may grow before it is sent. */
  #snapshot(): object {
    return { type: "MESSAGES_SNAPSHOT", messages: structuredClone([...this.#messages.values()]) };
  }
}

/** Reasoning is a message of its own. */
function messageIdOf({ kind, id, messageId }: Block): string {
  return kind === "text" ? messageId : id;
}

function toInterrupt(question: QuestionEvent): object {
  const id = requestIdOf(question);
  const { expiresAt } = question;
  const approval = { id, expiresAt, reason: "confirmation", responseSchema: APPROVAL_SCHEMA };
  switch (question.type) {
    case "PERMISSION_REQUEST": {
      const { callId, functionName: name, arguments: args, description } = question;
      const call = callId === id ? {} : { reason: "tool_call", toolCallId: callId };
      const message = description || `Allow ${name}?`;
      return { ...approval, ...call, message, metadata: { name, arguments: args } };
    }
    case "CONTINUATION_REQUEST":
      return { ...approval, message: "The agent has reached its limit of steps. Let it go on?" };
    case "CLARIFICATION_REQUEST": {
      const { question: message, options } = question;
      const responseSchema = { type: "string", examples: options };
      return { id, expiresAt, reason: "input_required", message, responseSchema };
    }
  }
}
