import type { Role } from "../protocol/content.js";
import type { MessageHandle } from "../sdk/context.js";
import type { Effects } from "./effects.js";
import { idOfFile } from "./files.js";
import type { Invocation } from "./invocation.js";

const ROLES = ["agent", "assistant", "system", "user", "tool"];

/** Opens messages, and knows which of them can still take text. */
export class Messages {
  /** The server closes every open message when a turn ends. */
  #turnsEnded = 0;

  constructor(private readonly effects: Effects) {}

  turnEnded(): void {
    this.#turnsEnded++;
  }

  addWhole(messageId: string, role: Role, text: string): void {
    this.effects.send({ kind: "message.start", messageId, role });
    this.effects.addText(messageId, text);
    this.effects.send({ kind: "message.end", messageId });
  }

  open(invocation: Invocation, firstText: string, role: Role | "agent"): MessageHandle {
    requireText(firstText, "sendMessage");
    if (!ROLES.includes(role)) {
      throw new TypeError(`sendMessage: the role must be one of ${ROLES.join(", ")}.`);
    }
    const { effects } = this;
    const messageId = invocation.nextMessageId();
    const turnsEnded = this.#turnsEnded;
    // A message begun after Stop, to say goodbye, is not itself cut short.
    const canBeStopped = !invocation.stopped;
    let closed = false;

    effects.send({ kind: "message.start", messageId, role: role === "agent" ? "assistant" : role });
    effects.addText(messageId, firstText);

    const requireOpen = (method: string): void => {
      if (!closed && turnsEnded === this.#turnsEnded) return;
      throw new Error(
        `${method}: this message was closed, by { final: true } or by the end of its turn. ` +
          "Await the streaming before the handler returns, or start a new message.",
      );
    };
    const attach: MessageHandle["attach"] = async (file) => {
      requireOpen("attach");
      effects.send({ kind: "message.attach", messageId, contentId: idOfFile(file) });
    };
    const streamToken: MessageHandle["streamToken"] = async (text, options) => {
      requireText(text, "streamToken");
      const stopped = canBeStopped && invocation.stopped;
      if (stopped && !options?.final) throw invocation.signal.reason;
      requireOpen("streamToken");
      if (!stopped) effects.addText(messageId, text);
      if (!options?.final) return;
      closed = true;
      effects.send({ kind: "message.end", messageId, stopped: stopped || undefined });
    };
    return { id: messageId, streamToken, attach };
  }
}

function requireText(text: unknown, method: string): void {
  if (typeof text === "string") return;
  throw new TypeError(`${method} takes a string, not ${text === null ? "null" : typeof text}.`);
}
