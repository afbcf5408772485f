/** The events that runs and messages are made of, in the protocol's order. */
import type { Clock } from "../../protocol/clock.js";
import type { AIContent, Role, ToolResultContent } from "../../protocol/content.js";
import { USER_MESSAGE } from "../../protocol/contract.js";
import type { ErrorInfo } from "../../protocol/errors.js";
import type { ToolOutcome } from "../../protocol/models.js";
import type { Attachment } from "../../protocol/resources.js";
import { contentOfAttachment } from "../log/attachments.js";
import type { BranchLog } from "../log/branch-log.js";
import { userMessageId } from "../log/ids.js";
import type { OpenTurn } from "../log/ledger.js";
import type { OpenMessage } from "../log/open-messages.js";
import type { Input, StopRequest } from "../log/records.js";
import { durationText, isoTime } from "../time.js";

/** An error's message may quote anything, and every client is sent it twice. */
const MAX_ERROR_CHARS = 4000;

export type CutShort = "stopped" | "failed";

export interface RunEnding {
  stop?: StopRequest;
  error?: ErrorInfo;
}

export class Transcript {
  constructor(
    private readonly log: BranchLog,
    private readonly clock: Clock,
    private readonly sessionId: string,
  ) {}

  startRun(input: Input, now: number): void {
    const { runId, agentId } = input;
    this.#runStarted(input, now);
    this.log.append({
      type: "MESSAGE_TURN_STARTED",
      messageTurnId: runId,
      conversationId: this.sessionId,
      agentName: agentId,
      timestamp: isoTime(now),
    });
    this.addUserMessages(input);
  }

  endRun({ input, startedAt, usage }: OpenTurn, now: number, ending: RunEnding): void {
    const { stop, error } = ending;
    const { runId: messageTurnId, agentId: agentName } = input;
    const conversationId = this.sessionId;
    this.closeOpenMessages(stop ? "stopped" : error && "failed");
    if (stop) {
      this.log.append({ type: "INTERRUPTION_HANDLED", ...stop });
    } else if (error) {
      this.log.append({
        type: "MESSAGE_TURN_ERROR",
        messageTurnId,
        conversationId,
        agentName,
        message: error.message.slice(0, MAX_ERROR_CHARS),
        errorType: error.name,
        isRetryable: false,
        isModelNotFound: false,
      });
    } else {
      this.log.append({
        type: "MESSAGE_TURN_FINISHED",
        messageTurnId,
        conversationId,
        agentName,
        timestamp: isoTime(now),
        duration: durationText(now - startedAt),
        usage: usage && {
          inputTokenCount: usage.inputTokens,
          outputTokenCount: usage.outputTokens,
          totalTokenCount: usage.inputTokens + usage.outputTokens,
        },
      });
    }
    this.#runCompleted(input, now, stop ? { stop } : ending);
  }

  /** For an input that was stopped while it waited in the queue. */
  cancelRun(input: Input, now: number, stop: StopRequest): void {
    this.#runStarted(input, now);
    this.abandonRun(input, now, stop);
  }

  abandonRun(input: Input, now: number, stop: StopRequest): void {
    this.#runCompleted(input, now, { stop });
  }

  /** They have no deltas, so that an app which prints every delta does not echo the user. */
  addUserMessages(input: Input): void {
    if (input.type !== USER_MESSAGE) return;
    const { text, attachments } = input.payload as { text: string; attachments: Attachment[] };
    const messages = input.messages ?? [{ role: "user", content: text }];
    const createdAt = isoTime(input.time);
    messages.forEach(({ role, content }, index) => {
      const messageId = userMessageId(input.runId, index);
      this.log.append({ type: "MESSAGE_STARTED", messageId, role, createdAt });
      if (content !== "") this.#add(messageId, { $type: "text", text: content });
      for (const attachment of attachments) this.attach(messageId, attachment);
      this.log.append({ type: "MESSAGE_COMPLETED", messageId });
    });
  }

  openMessage(messageId: string, role: Role, now: number): void {
    this.log.append({ type: "MESSAGE_STARTED", messageId, role, createdAt: isoTime(now) });
  }

  /** Starts an open message's text block, unless it has started. */
  startText(messageId: string, role: Role = "assistant"): void {
    this.endReasoning(messageId);
    if (this.#open(messageId).text !== undefined) return;
    this.log.append({ type: "TEXT_MESSAGE_START", messageId, role });
  }

  endReasoning(messageId: string): void {
    if (!this.#open(messageId).isReasoning) return;
    this.log.append({ type: "REASONING_MESSAGE_END", messageId });
  }

  attach(messageId: string, attachment: Attachment): void {
    this.#add(messageId, contentOfAttachment(attachment));
  }

  /** `parts` go around its text. By default they are whatever reasoning was streamed. */
  endMessage(
    messageId: string,
    status: CutShort | undefined,
    parts?: { before: AIContent[]; after: AIContent[] },
  ): void {
    const { text, reasoning } = this.#open(messageId);
    this.endReasoning(messageId);
    if (text !== undefined) this.log.append({ type: "TEXT_MESSAGE_END", messageId });
    const streamed = reasoning.map((thought): AIContent => ({ $type: "reasoning", text: thought }));
    const { before = streamed, after = [] } = parts ?? {};
    for (const content of before) this.#add(messageId, content);
    if (text) this.#add(messageId, { $type: "text", text });
    for (const content of after) this.#add(messageId, content);
    this.log.append({ type: "MESSAGE_COMPLETED", messageId, status });
  }

  /** A tool's result is a message of its own. It does nothing if the call has been closed. */
  endToolCall(callId: string, { result = null, status }: ToolOutcome): void {
    const call = this.log.ledger.openToolCalls.get(callId);
    if (!call) return;
    const { name, resultId: messageId } = call;
    const asShown = typeof result === "string" ? { text: result } : { json: result };
    const shown = status === "content" ? { content: result as ToolResultContent[] } : asShown;
    const content: AIContent = {
      $type: "functionResult",
      callId,
      result,
      additionalProperties: { name, status },
    };
    // A fork cancels the calls that it inherits open, and their source counts those.
    if (status !== "cancelled") {
      const row = { name, time: this.clock.now(), denied: status === "denied" };
      (this.log.batch.extras.toolCalls ??= []).push(row);
    }
    this.log.append({ type: "TOOL_CALL_END", callId });
    this.openMessage(messageId, "tool", this.clock.now());
    this.log.append({
      type: "TOOL_CALL_RESULT",
      callId,
      name,
      messageId,
      result: { ...shown, resultType: status },
    });
    this.#add(messageId, content);
    this.log.append({ type: "MESSAGE_COMPLETED", messageId });
  }

  /** Tool calls are closed too, because a model is never shown one without its result. */
  closeOpenMessages(status: CutShort | undefined): void {
    const { openMessages, openToolCalls } = this.log.ledger;
    for (const messageId of openMessages.keys()) this.endMessage(messageId, status);
    for (const callId of openToolCalls.keys()) {
      this.endToolCall(callId, {
        result: "This call was cancelled before it finished.",
        status: "cancelled",
      });
    }
  }

  #open(messageId: string): OpenMessage {
    return this.log.ledger.openMessages.get(messageId)!;
  }

  #add(messageId: string, content: AIContent): void {
    this.log.append({ type: "CONTENT_ADDED", messageId, content });
  }

  #runStarted({ runId: runtimeRunId, agentId }: Input, now: number): void {
    this.log.append({ type: "BRANCH_RUN_STARTED", runtimeRunId, agentId, startedAt: isoTime(now) });
  }

  #runCompleted({ runId, agentId }: Input, now: number, { stop, error }: RunEnding): void {
    this.log.append({
      type: "BRANCH_RUN_COMPLETED",
      runtimeRunId: runId,
      agentId,
      completedAt: isoTime(now),
      cancelled: stop !== undefined,
      errorType: error?.name,
      errorMessage: error?.message.slice(0, MAX_ERROR_CHARS),
    });
  }
}
