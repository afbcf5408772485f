/** Tells a view what a run's events add to its messages. */
import { attachmentOf } from "../../engine/log/attachments.js";
import type { CustomEvent, EventOf, ProtocolEvent } from "../../protocol/events.js";
import { isProtocolType } from "../../protocol/inputs.js";
import type { Block, View } from "./view.js";

interface OpenMessage {
  blocks: Block[];
  open?: Block;
}

export class Narrator {
  /** The tool calls that have no result yet. */
  readonly openCalls = new Map<string, EventOf<"TOOL_CALL_START">>();
  readonly #messages = new Map<string, OpenMessage>();
  #userMessageId: string | undefined;

  constructor(
    private readonly view: View,
    private readonly linkTo: (contentId: string) => string,
  ) {}

  tell(event: ProtocolEvent): object[] {
    const { view } = this;
    switch (event.type) {
      case "AGENT_TURN_STARTED":
        return view.step ? [...this.endBlocks(), ...view.step()] : [];
      case "MESSAGE_STARTED":
        if (event.role === "user") this.#userMessageId = event.messageId;
        return [];
      case "TEXT_DELTA":
        return this.#append("text", event);
      case "REASONING_DELTA":
        return this.#append("reasoning", event);
      case "TEXT_MESSAGE_END":
      case "REASONING_MESSAGE_END":
        return this.#endBlock(this.#messages.get(event.messageId));
      case "MODEL_CALL_RETRY": {
        const message = this.#messages.get(event.messageId);
        this.#messages.delete(event.messageId);
        return message ? view.retract(message.blocks, message.open) : [];
      }
      case "CONTENT_ADDED":
        return this.#attach(event);
      case "MESSAGE_COMPLETED":
        this.#messages.delete(event.messageId);
        return [];
      case "TOOL_CALL_START":
        this.openCalls.set(event.callId, event);
        return [];
      case "TOOL_CALL_ARGS":
        return view.toolCall({ ...this.openCalls.get(event.callId)!, argsJson: event.argsJson });
      case "TOOL_CALL_RESULT":
        return this.openCalls.delete(event.callId) ? view.toolResult(event) : [];
      default: {
        const { type, payload } = event as unknown as CustomEvent;
        return isProtocolType(type) ? [] : view.custom(type, payload ?? null);
      }
    }
  }

  /** A message that goes on afterwards starts a new block. */
  endBlocks(): object[] {
    return [...this.#messages.values()].flatMap((message) => this.#endBlock(message));
  }

  #append(kind: Block["kind"], event: EventOf<"TEXT_DELTA" | "REASONING_DELTA">): object[] {
    const { messageId, text, sequenceNumber } = event;
    if (text === "") return [];
    const message = this.#messages.getOrInsert(messageId, { blocks: [] });
    if (message.open) return this.view.append(message.open, text);
    const block = { kind, messageId, id: `${messageId}-${kind}${sequenceNumber}` };
    message.open = block;
    message.blocks.push(block);
    return [...this.view.startBlock(block), ...this.view.append(block, text)];
  }

  #endBlock(message: OpenMessage | undefined): object[] {
    if (!message?.open) return [];
    const block = message.open;
    message.open = undefined;
    return this.view.endBlock(block);
  }

  #attach({ messageId, content }: EventOf<"CONTENT_ADDED">): object[] {
    const attachment = attachmentOf(content);
    if (!attachment || messageId === this.#userMessageId) return [];
    const { id, name, contentType: mediaType } = attachment;
    return this.view.file({ messageId, name, mediaType, url: this.linkTo(id) });
  }
}
