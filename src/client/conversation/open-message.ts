/** The parts of a message that is still being written. */
import type { AIContent } from "../../protocol/content.js";
import { isRecord } from "../../protocol/json.js";
import type { AgentEvent } from "../events.js";
import { parseJson } from "../http/http.js";

type TextKind = "text" | "reasoning";

/** A part is a draft while it streams, until `CONTENT_ADDED` gives it whole. */
export class OpenMessage {
  readonly #finished: AIContent[] = [];
  #drafts: AIContent[] = [];
  /** The kinds whose next delta begins a part, instead of continuing one. */
  readonly #starting = new Set<TextKind>();

  constructor(
    /** Its place in the transcript. */
    public index: number,
  ) {}

  get contents(): AIContent[] {
    return [...this.#finished, ...this.#drafts];
  }

  /** Returns whether `contents` changed. */
  apply(event: AgentEvent): boolean {
    switch (event.type) {
      case "TEXT_MESSAGE_START":
      case "REASONING_MESSAGE_START":
        this.#starting.add(event.type === "TEXT_MESSAGE_START" ? "text" : "reasoning");
        return false;
      case "TEXT_DELTA":
        return this.#append("text", event.text);
      case "REASONING_DELTA":
        return this.#append("reasoning", event.text);
      case "TOOL_CALL_START":
        this.#drafts.push({ $type: "functionCall", callId: event.callId, name: event.name });
        return true;
      case "TOOL_CALL_ARGS":
        return this.#setArguments(event.callId, parseJson(event.argsJson));
      case "TOOL_CALL_RESULT": {
        const { json, text, content } = event.result;
        const result = json ?? text ?? content;
        this.#drafts.push({ $type: "functionResult", callId: event.callId, result });
        return true;
      }
      case "CONTENT_ADDED":
        return this.#finish(event.content);
      case "MODEL_CALL_RETRY": {
        const hadDrafts = this.#drafts.length > 0;
        this.#drafts = [];
        return hadDrafts;
      }
      default:
        return false;
    }
  }

  #append(kind: TextKind, text: string): boolean {
    if (text === "") return false;
    const index = this.#drafts.findLastIndex((part) => part.$type === kind);
    const draft = this.#starting.delete(kind) ? undefined : this.#drafts[index];
    if (draft && "text" in draft) this.#drafts[index] = { $type: kind, text: draft.text + text };
    else this.#drafts.push({ $type: kind, text });
    return true;
  }

  #setArguments(callId: string, args: unknown): boolean {
    const index = this.#drafts.findIndex((part) => callIdOf(part) === callId);
    const draft = this.#drafts[index];
    if (draft?.$type !== "functionCall" || !isRecord(args)) return false;
    this.#drafts[index] = { ...draft, arguments: args };
    return true;
  }

  #finish(content: AIContent): boolean {
    const index = this.#drafts.findIndex(
      (part) => part.$type === content.$type && callIdOf(part) === callIdOf(content),
    );
    const [draft] = index < 0 ? [] : this.#drafts.splice(index, 1);
    const isUnchanged = index === 0 && JSON.stringify(draft) === JSON.stringify(content);
    this.#finished.push(isUnchanged ? draft! : content);
    return !isUnchanged;
  }
}

function callIdOf(part: AIContent): string | undefined {
  return "callId" in part ? part.callId : undefined;
}
