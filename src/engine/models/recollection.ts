/** The messages since the last summary, with all their parts, kept up to date from the log. */
import type { AIContent, Role } from "../../protocol/content.js";
import type { EventOf } from "../../protocol/events.js";
import { OneAtATime } from "../../protocol/one-at-a-time.js";
import type { BranchLog } from "../log/branch-log.js";
import { hasType } from "../log/records.js";
import { tokensOf } from "./tokens.js";

/** Several times the largest context window. Anything older than this is not even summarised. */
const MAX_BACKLOG_CHARS = 8 * 2 ** 20;

export interface RecalledMessage {
  id: string;
  role: Role;
  contents: AIContent[];
  /** Where it starts in the log. */
  position: number;
  tokens: number;
}

export class Recollection {
  #messages = new Map<string, RecalledMessage>();
  #position: number | undefined;
  readonly #readings = new OneAtATime();

  constructor(private readonly log: BranchLog) {}

  /** Oldest first. */
  read(): Promise<RecalledMessage[]> {
    return this.#readings.run(() => this.#catchUp());
  }

  async #catchUp(): Promise<RecalledMessage[]> {
    const { log } = this;
    const end = log.head.position;
    await log.flushed();
    const start = log.ledger.summary?.position ?? 0;
    this.#position ??= await this.#findStart(start, end);
    for await (const page of log.reader.forward(this.#position, end)) {
      for (const line of page) this.#take(line, this.#position++);
    }
    for (const { id, position } of this.#messages.values()) {
      if (position >= start) break;
      this.#messages.delete(id);
    }
    const messages = [...this.#messages.values()].map((message) => this.#withOpenText(message));
    return messages.filter(({ contents }) => contents.length > 0);
  }

  /**
   * A message that the agent sends stays open until its turn ends. One in the user's or the system's
   * voice is meant for the model now, whereas its own "Thinking…" is not.
   */
  #withOpenText(message: RecalledMessage): RecalledMessage {
    const text = this.log.ledger.openMessages.get(message.id)?.text;
    if (!text || message.role === "assistant") return message;
    const contents: AIContent[] = [...message.contents, { $type: "text", text }];
    return { ...message, contents, tokens: tokensOf(contents) };
  }

  async #findStart(earliest: number, end: number): Promise<number> {
    let position = end;
    let chars = 0;
    for await (const page of this.log.reader.backward(end)) {
      for (const line of page) {
        if (hasType(line, "CONTENT_ADDED")) chars += line.length;
        if (--position <= earliest) return earliest;
        if (chars > MAX_BACKLOG_CHARS && hasType(line, "MESSAGE_STARTED")) return position;
      }
    }
    return earliest;
  }

  #take(line: string, position: number): void {
    if (hasType(line, "MESSAGE_STARTED")) {
      const { messageId: id, role } = JSON.parse(line) as EventOf<"MESSAGE_STARTED">;
      this.#messages.set(id, { id, role, contents: [], position, tokens: 0 });
    } else if (hasType(line, "CONTENT_ADDED")) {
      const { messageId, content } = JSON.parse(line) as EventOf<"CONTENT_ADDED">;
      const message = this.#messages.get(messageId);
      message?.contents.push(content);
      if (message) message.tokens += tokensOf(content);
    }
  }
}
