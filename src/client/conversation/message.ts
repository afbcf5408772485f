/** One message, put together from its events. */
import { CONTENT_URI_PREFIX, type AIContent, type BranchMessage } from "../../protocol/content.js";
import type { EventOf } from "../../protocol/events.js";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import type { Content } from "../../protocol/resources.js";
import type { AgentEvent } from "../events.js";

type TextKind = "text" | "reasoning";

export type MessageAttachment = Pick<Content, "contentId" | "name" | "contentType" | "sizeBytes">;

export interface ConversationMessage extends BranchMessage {
  /** Its text parts, joined. */
  text: string;
  /** The files among its parts. */
  attachments: readonly MessageAttachment[];
  status: "streaming" | "complete" | "stopped" | "failed";
}

/** @internal A part is a draft while it streams, until `CONTENT_ADDED` gives it whole. */
export class MessageBuilder {
  /** A snapshot, replaced at each change. */
  message: ConversationMessage;
  readonly #finished: AIContent[] = [];
  readonly #drafts: AIContent[] = [];
  /** Whether the next delta of each kind begins a part, instead of continuing one. */
  readonly #isStarting = { text: false, reasoning: false };

  constructor({ messageId, role, createdAt, authorName }: EventOf<"MESSAGE_STARTED">) {
    this.message = {
      id: messageId,
      role,
      timestamp: createdAt,
      authorName,
      contents: [],
      text: "",
      attachments: [],
      status: "streaming",
    };
  }

  /** Returns whether the message changed. */
  apply(event: AgentEvent): boolean {
    const { message } = this;
    if (message.status !== "streaming") return false;
    if (event.type === "MESSAGE_COMPLETED") {
      this.message = { ...message, status: event.status ?? "complete" };
    } else if (this.#changeParts(event)) {
      const contents = [...this.#finished, ...this.#drafts];
      let text = "";
      for (const part of contents) if (part.$type === "text") text += part.text;
      this.message = { ...message, contents, text };
      const file = event.type === "CONTENT_ADDED" && attachmentOf(event.content);
      if (file) this.message.attachments = [...message.attachments, file];
    }
    return this.message !== message;
  }

  /** Returns whether any changed. */
  #changeParts(event: AgentEvent): boolean {
    switch (event.type) {
      case "TEXT_MESSAGE_START":
        this.#isStarting.text = true;
        return false;
      case "REASONING_MESSAGE_START":
        this.#isStarting.reasoning = true;
        return false;
      case "TEXT_DELTA":
        return this.#append("text", event.text);
      case "REASONING_DELTA":
        return this.#append("reasoning", event.text);
      case "TOOL_CALL_START":
        this.#drafts.push({ $type: "functionCall", callId: event.callId, name: event.name });
        return true;
      case "TOOL_CALL_ARGS":
        return this.#setArguments(event.callId, tryParseJson(event.argsJson));
      case "TOOL_CALL_RESULT": {
        const { json, text, content } = event.result;
        const result = json ?? text ?? content;
        this.#drafts.push({ $type: "functionResult", callId: event.callId, result });
        return true;
      }
      case "CONTENT_ADDED":
        return this.#finish(event.content);
      case "MODEL_CALL_RETRY":
        return this.#drafts.splice(0).length > 0;
      default:
        return false;
    }
  }

  #append($type: TextKind, text: string): boolean {
    if (text === "") return false;
    const index = this.#drafts.findLastIndex((part) => part.$type === $type);
    const draft = this.#drafts[index] as { text: string } | undefined;
    if (draft && !this.#isStarting[$type]) this.#drafts[index] = { $type, text: draft.text + text };
    else this.#drafts.push({ $type, text });
    this.#isStarting[$type] = false;
    return true;
  }

  #setArguments(callId: string, args: unknown): boolean {
    const index = this.#indexOfDraft({ $type: "functionCall", callId });
    if (index < 0 || !isRecord(args)) return false;
    this.#drafts[index] = { ...this.#drafts[index], arguments: args } as AIContent;
    return true;
  }

  #finish(content: AIContent): boolean {
    const index = this.#indexOfDraft(content);
    const [draft] = index < 0 ? [] : this.#drafts.splice(index, 1);
    const isUnchanged = index === 0 && JSON.stringify(draft) === JSON.stringify(content);
    this.#finished.push(isUnchanged ? draft! : content);
    return !isUnchanged;
  }

  #indexOfDraft({ $type, callId }: PartKey): number {
    return this.#drafts.findIndex(
      (part: PartKey) => part.$type === $type && part.callId === callId,
    );
  }
}

/** What tells the parts of a message apart. */
interface PartKey {
  $type: string;
  callId?: string;
}

function attachmentOf(part: AIContent): MessageAttachment | undefined {
  if (part.$type !== "uri" || !part.uri.startsWith(CONTENT_URI_PREFIX)) return undefined;
  const contentId = part.uri.slice(CONTENT_URI_PREFIX.length);
  const file = { contentId, contentType: part.mimeType, ...part.additionalProperties };
  return file as MessageAttachment;
}
