/** Folds events into messages. An event costs the same however many messages came before it. */
import { CONTENT_URI_PREFIX, type AIContent, type BranchMessage } from "../../protocol/content.js";
import type { EventOf } from "../../protocol/events.js";
import type { Content } from "../../protocol/resources.js";
import type { AgentEvent } from "../events.js";
import { OpenMessage } from "./open-message.js";

export type MessageAttachment = Pick<Content, "contentId" | "name" | "contentType" | "sizeBytes">;

export interface ConversationMessage extends BranchMessage {
  /** Its text parts, joined. */
  text: string;
  /** The files among its parts. */
  attachments: readonly MessageAttachment[];
  status: "streaming" | "complete" | "stopped" | "failed";
}

export class Transcript {
  #messages: ConversationMessage[] = [];
  /** A copy of the list, made when someone reads it after a change. */
  #snapshot: readonly ConversationMessage[] | undefined;
  readonly #open = new Map<string, OpenMessage>();
  /** The message that each unfinished tool call is in, since its later events do not say. */
  readonly #messageOfCall = new Map<string, string>();
  /** Events of messages that began before the first event given here. */
  #orphans: AgentEvent[] = [];

  get messages(): readonly ConversationMessage[] {
    return (this.#snapshot ??= this.#messages.slice());
  }

  apply(event: AgentEvent): void {
    if (event.type === "MESSAGE_STARTED") return this.#start(event);
    const messageId = this.#messageIdOf(event);
    if (messageId === undefined) return;

    const open = this.#open.get(messageId);
    if (!open) {
      this.#orphans.push(event);
    } else if (event.type === "MESSAGE_COMPLETED") {
      this.#open.delete(messageId);
      this.#change(open.index, { status: event.status ?? "complete" });
    } else if (open.apply(event)) {
      const { contents } = open;
      let text = "";
      for (const part of contents) if (part.$type === "text") text += part.text;
      this.#change(open.index, { contents, text });
      if (event.type === "CONTENT_ADDED") this.#attach(open.index, event.content);
    }
  }

  /** Adds the messages of the events that come just before those already applied. */
  prepend(events: AgentEvent[]): void {
    const earlier = new Transcript();
    for (const event of [...events, ...this.#orphans]) earlier.apply(event);

    for (const open of this.#open.values()) open.index += earlier.#messages.length;
    for (const [messageId, open] of earlier.#open) this.#open.set(messageId, open);
    this.#orphans = earlier.#orphans;
    this.#messages = earlier.#messages.concat(this.#messages);
    if (earlier.#messages.length > 0) this.#snapshot = undefined;
  }

  #start({ messageId, role, createdAt, authorName }: EventOf<"MESSAGE_STARTED">): void {
    this.#open.set(messageId, new OpenMessage(this.#messages.length));
    this.#messages.push({
      id: messageId,
      role,
      timestamp: createdAt,
      authorName,
      contents: [],
      text: "",
      attachments: [],
      status: "streaming",
    });
    this.#snapshot = undefined;
  }

  #attach(index: number, part: AIContent): void {
    if (part.$type !== "uri" || !part.uri.startsWith(CONTENT_URI_PREFIX)) return;
    const contentId = part.uri.slice(CONTENT_URI_PREFIX.length);
    const file = { contentId, contentType: part.mimeType, ...part.additionalProperties };
    const attachments = [...this.#messages[index]!.attachments, file as MessageAttachment];
    this.#change(index, { attachments });
  }

  #messageIdOf(event: AgentEvent): string | undefined {
    if (event.type === "TOOL_CALL_ARGS") return this.#messageOfCall.get(event.callId);
    if (event.type === "TOOL_CALL_START") this.#messageOfCall.set(event.callId, event.messageId);
    if (event.type === "TOOL_CALL_END") this.#messageOfCall.delete(event.callId);
    return (event as { messageId?: string }).messageId;
  }

  #change(index: number, fields: Partial<ConversationMessage>): void {
    this.#messages[index] = { ...this.#messages[index]!, ...fields };
    this.#snapshot = undefined;
  }
}
