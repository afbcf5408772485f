/** The events that runs and messages are made of, in the protocol's order. */
import type { Role } from "../../protocol/content.js";
import { USER_MESSAGE } from "../../protocol/contract.js";
import type { ErrorInfo } from "../../protocol/errors.js";
import type { Attachment } from "../../protocol/resources.js";
import { contentOfAttachment } from "../log/attachments.js";
import type { BranchLog } from "../log/branch-log.js";
import { userMessageId } from "../log/ids.js";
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

  endRun(input: Input, startedAt: number, now: number, ending: RunEnding): void {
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
      if (content !== "") this.#addText(messageId, content);
      for (const attachment of attachments) this.attach(messageId, attachment);
      this.log.append({ type: "MESSAGE_COMPLETED", messageId });
    });
  }

  startMessage(messageId: string, role: Role, now: number): void {
    this.log.append({ type: "MESSAGE_STARTED", messageId, role, createdAt: isoTime(now) });
    this.log.append({ type: "TEXT_MESSAGE_START", messageId, role });
  }

  attach(messageId: string, attachment: Attachment): void {
    this.log.append({ type: "CONTENT_ADDED", messageId, content: contentOfAttachment(attachment) });
  }

  endMessage(messageId: string, status: CutShort | undefined): void {
    const text = this.log.ledger.openMessages.get(messageId)!;
    this.log.append({ type: "TEXT_MESSAGE_END", messageId });
    if (text !== "") this.#addText(messageId, text);
    this.log.append({ type: "MESSAGE_COMPLETED", messageId, status });
  }

  closeOpenMessages(status: CutShort | undefined): void {
    for (const messageId of this.log.ledger.openMessages.keys()) this.endMessage(messageId, status);
  }

  #addText(messageId: string, text: string): void {
    this.log.append({ type: "CONTENT_ADDED", messageId, content: { $type: "text", text } });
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
