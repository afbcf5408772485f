/** Shows a conversation. What the agent sends goes to standard output, and all else to standard error. */
import type { AgentEvent, ConversationMessage, EventOf, Role } from "../../client/index.js";
import { type Style, printLine, styled } from "../terminal.js";

export const USER_LABEL = "you> ";
const HISTORY_MESSAGES = 20;
const MAX_TOOL_CHARS = 200;

const { stdout, stderr } = process;

interface OpenMessage {
  role: Role;
  /** If so, its finished text repeats what is already on show. */
  wasStreamed: boolean;
  heldBack?: string;
}

export class Screen {
  readonly #open = new Map<string, OpenMessage>();
  /** The message that the cursor is in, if it is in one. */
  #current: string | undefined;
  #isMidLine = false;
  #typed: string | undefined;
  #isMidThought = false;

  constructor(
    private readonly agentId: string,
    private readonly json: boolean,
  ) {}

  showHistory(messages: readonly ConversationMessage[]): void {
    if (this.json) return;
    const spoken = messages.filter(({ text, status }) => text !== "" || status === "streaming");
    for (const { id, role, text, status } of spoken.slice(-HISTORY_MESSAGES)) {
      if (status === "streaming") {
        this.#open.set(id, { role, wasStreamed: true });
        this.#write(id, text);
      } else {
        this.endLine();
        const ending = status === "complete" ? "" : ` (${status})`;
        stderr.write(this.#label(stderr, role));
        printLine(stderr, text + ending);
      }
    }
  }

  /** The user typed this, so it need not be shown again when it enters the transcript. */
  skipEcho(text: string): void {
    this.#typed = text;
  }

  showEvent(event: AgentEvent): void {
    if (this.json) return printLine(stdout, JSON.stringify(event));
    switch (event.type) {
      case "MESSAGE_STARTED":
        this.#open.set(event.messageId, { role: event.role, wasStreamed: false });
        return;
      case "TEXT_DELTA":
        return this.#showDelta(event.messageId, event.text);
      case "REASONING_DELTA":
        return this.#showThought(event.text);
      case "REASONING_MESSAGE_END":
        return this.#endThought();
      case "CONTENT_ADDED":
        return this.#showPart(event);
      case "TOOL_CALL_RESULT":
        return this.#showResult(event);
      case "MODEL_CALL_RETRY":
        // What was printed cannot be taken back, so the new text gets a line of its own.
        this.endLine();
        return this.note("The model was cut off, and starts this message again.");
      case "MESSAGE_COMPLETED":
        this.#open.delete(event.messageId);
        if (this.#current === event.messageId) this.endLine();
        return;
      case "BRANCH_RUN_COMPLETED":
        if (event.cancelled) this.note("Stopped.");
        else if (event.errorType) this.error(`${event.errorType}: ${event.errorMessage}`);
        return;
      case "AGENT_REQUEST_EXPIRED":
        return this.note("The question has expired.");
      default:
        if (!("payload" in event)) return;
        this.endLine();
        printLine(stdout, `[${event.type}] ${JSON.stringify(event.payload)}`, "dim");
    }
  }

  note(text: string): void {
    this.#aside(text, "dim");
  }

  error(text: string): void {
    this.#aside(text, "red");
  }

  ask(text: string): void {
    this.endLine();
    this.#aside(text, "yellow");
  }

  endLine(): void {
    this.#endThought();
    if (this.#isMidLine) stdout.write("\n");
    this.#isMidLine = false;
    this.#current = undefined;
  }

  /** A reply that goes to a file or a pipe is not broken by what goes elsewhere. */
  #aside(text: string, style: Style): void {
    if (stdout.isTTY) this.endLine();
    this.#endThought();
    printLine(stderr, text, style);
  }

  #showThought(text: string): void {
    if (!this.#isMidThought && stdout.isTTY) this.endLine();
    stderr.write(styled(stderr, this.#isMidThought ? text : `(thinking) ${text}`, "dim"));
    this.#isMidThought = true;
  }

  #endThought(): void {
    if (this.#isMidThought) stderr.write("\n");
    this.#isMidThought = false;
  }

  #showPart({ messageId, content }: EventOf<"CONTENT_ADDED">): void {
    if (content.$type === "text") this.#showWhole(messageId, content.text);
    if (content.$type === "functionCall") {
      this.note(`→ ${content.name}(${inBrief(content.arguments ?? {})})`);
    }
  }

  #showResult({ name, result }: EventOf<"TOOL_CALL_RESULT">): void {
    const { text, json, content, resultType } = result;
    const failure = resultType && !content ? ` (${resultType})` : "";
    this.note(`← ${name}${failure}: ${inBrief(text ?? content ?? json ?? null)}`);
  }

  #showDelta(messageId: string, text: string): void {
    const message = this.#open.get(messageId);
    if (!message) return;
    message.wasStreamed = true;
    // Half of a surrogate pair cannot be written, so it waits for the other.
    const whole = (message.heldBack ?? "") + text;
    message.heldBack = /[\uD800-\uDBFF]$/.exec(whole)?.[0];
    this.#write(messageId, message.heldBack ? whole.slice(0, -1) : whole);
  }

  #showWhole(messageId: string, text: string): void {
    const message = this.#open.get(messageId);
    if (!message || message.wasStreamed) return;
    const isFromUser = message.role === "user";
    if (isFromUser && text === this.#typed) this.#typed = undefined;
    else if (!isFromUser || stdout.isTTY) this.#write(messageId, text);
  }

  #write(messageId: string, text: string): void {
    if (text === "") return;
    if (this.#current !== messageId) {
      this.endLine();
      this.#current = messageId;
      if (stdout.isTTY) stdout.write(this.#label(stdout, this.#open.get(messageId)!.role));
    }
    stdout.write(styled(stdout, text));
    this.#isMidLine = !text.endsWith("\n");
  }

  #label(stream: NodeJS.WriteStream, role: Role): string {
    if (role === "user") return styled(stream, USER_LABEL, "bold");
    return styled(stream, `${role === "assistant" ? this.agentId : role}> `, "cyan");
  }
}

function inBrief(value: unknown): string {
  const json = JSON.stringify(value);
  return json.length > MAX_TOOL_CHARS ? `${json.slice(0, MAX_TOOL_CHARS)}…` : json;
}
