/**
 * Compares a handler that is running again with what its earlier attempts logged. What they logged
 * is dropped. Anything new may pass only when all of that has been seen again.
 */
import type { Output } from "../../protocol/effects.js";
import type { CustomEvent, ProtocolEvent } from "../../protocol/events.js";
import type { PatchOperation } from "../../protocol/json.js";
import { PatchBuffer } from "../../protocol/patch-buffer.js";
import { attachmentOf } from "../log/attachments.js";
import { isWrittenByServer } from "../log/ids.js";
import type { RecordedScope } from "../log/journal.js";
import { type LogRecord, patchOf } from "../log/records.js";

const QUOTED_CHARS = 120;

export class ReplayDivergedError extends Error {
  override readonly name = "ReplayDivergedError";

  constructor(before: string, now: string) {
    super(
      `The turn could not resume, because its code took another path: before, it ${before}; ` +
        `now it ${now}. Nothing was done twice. What a turn does must follow from its input, ` +
        "ctx.state and the results of its calls, not from fields or variables of earlier turns. " +
        "Fill a field that takes a write, such as a login token, in onInit.",
    );
  }
}

type MessageOutput = Extract<Output, { kind: "message.start" | "message.text" | "message.end" }>;

interface LoggedMessage {
  started: boolean;
  /** The text that has not been seen again. */
  text: string;
  ended: boolean;
}

export class Replay {
  /** Each of these shrinks as the handler repeats itself. */
  readonly #messages = new Map<string, LoggedMessage>();
  readonly #events: string[] = [];
  readonly #writes: Map<string, string>;
  #changes: { logged: PatchBuffer; repeated: PatchBuffer; countLeft: number } | undefined;
  #openedState = false;

  constructor(scope: RecordedScope, logged: LogRecord[]) {
    this.#writes = new Map([...scope.intents].filter(([, label]) => label !== ""));
    logged.forEach((record, index) => this.#expect(record, logged[index + 1]));
    this.#events.reverse();
  }

  get isBehind(): boolean {
    const left = this.#messages.size + this.#events.length + this.#writes.size;
    return left > 0 || this.#changes !== undefined;
  }

  /** The part of an output that is new, if any. Throws if it cannot be reconciled. */
  filter(output: Output): Output | undefined {
    switch (output.kind) {
      case "message.start":
      case "message.text":
      case "message.end":
        return this.#filterMessage(output);
      case "tool.result":
        return this.#filterEvent(resultText(output.callId), output);
      case "message.attach":
        return this.#filterEvent(attachText(output.messageId, output.contentId), output);
      case "emit":
      case "publish":
        return this.#filterEvent(eventText(output), output);
      case "state.open":
        return this.#openedState ? undefined : output;
      case "state.patch":
        if (this.#changes) return void this.#repeatChanges(output.patch);
        this.requireCaughtUp(`changes the state by ${describeChange(output.patch[0])}`);
        return output;
      default:
        return output;
    }
  }

  sawCall(key: string): void {
    this.#writes.delete(key);
  }

  /** `now` says what the handler is doing, to be set against a step of the same `kind`. */
  requireCaughtUp(now: string, kind: "write" | "message" | "event" = "write"): void {
    const changes = this.#changes;
    if (changes && !sameOperations(changes.logged, changes.repeated)) {
      const [logged, repeated] = firstDifference(changes.logged, changes.repeated);
      const isSamePlace = logged?.op === repeated?.op && logged?.path === repeated?.path;
      throw new ReplayDivergedError(
        logged
          ? `changed the state by ${describeChange(logged)}`
          : "made no further change to the state",
        repeated
          ? `changes it by ${describeChange(repeated)}${isSamePlace ? " with another value" : ""}`
          : now,
      );
    }
    this.#changes = undefined;

    const [write] = this.#writes.values();
    const [message] = this.#messages.values();
    const event = this.#events.at(-1);
    const leftovers = {
      write,
      message: message && `wrote the message ${quote(`"${message.text}"`)}`,
      event: event && `sent the event ${quote(event)}`,
    };
    const before = leftovers[kind] ?? Object.values(leftovers).find(Boolean);
    if (before === undefined) return;
    throw new ReplayDivergedError(
      before,
      now.endsWith(before) ? `${now} with other arguments` : now,
    );
  }

  #expect(record: LogRecord, next: LogRecord | undefined): void {
    if (Array.isArray(record)) {
      if (record[0] === "state") this.#openedState = true;
      if (record[0] !== "patch") return;
      this.#changes ??= { logged: new PatchBuffer(), repeated: new PatchBuffer(), countLeft: 0 };
      const patch = patchOf(record, next);
      this.#changes.countLeft += patch.length;
      for (const operation of patch) this.#changes.logged.push(operation);
      return;
    }
    if ("from" in record) {
      this.#events.push(eventText(record));
      return;
    }
    this.#expectMessage(record);
  }

  #expectMessage(event: ProtocolEvent): void {
    const { type } = event;
    if (type === "TOOL_CALL_END") this.#events.push(resultText(event.callId));
    if ("messageId" in event && isWrittenByServer(event.messageId!)) return;
    if (type === "CONTENT_ADDED") {
      const attachment = attachmentOf(event.content);
      if (attachment) this.#events.push(attachText(event.messageId, attachment.id));
    }
    if (type !== "TEXT_MESSAGE_START" && type !== "TEXT_DELTA" && type !== "TEXT_MESSAGE_END") {
      return;
    }
    const message = this.#messages.getOrInsert(event.messageId, {
      started: false,
      text: "",
      ended: false,
    });
    if (event.type === "TEXT_DELTA") message.text += event.text;
    else if (type === "TEXT_MESSAGE_START") message.started = true;
    else message.ended = true;
  }

  #filterEvent(text: string, output: Output): Output | undefined {
    const index = this.#events.lastIndexOf(text);
    if (index !== -1) return void this.#events.splice(index, 1);
    this.requireCaughtUp(`sends the event ${quote(text)}`, "event");
    return output;
  }

  #filterMessage(output: MessageOutput): Output | undefined {
    const logged = this.#messages.get(output.messageId);
    const now =
      output.kind === "message.text"
        ? `writes ${quote(`"${output.text}"`)}`
        : `${output.kind === "message.start" ? "starts" : "ends"} a message`;
    let rest: Output | undefined;

    if (!logged) {
      rest = output;
    } else if (output.kind === "message.start") {
      logged.started = false;
    } else if (output.kind === "message.end") {
      if (logged.text !== "")
        throw new ReplayDivergedError(`wrote ${quote(`"${logged.text}"`)}`, now);
      logged.ended = false;
    } else if (logged.text.startsWith(output.text)) {
      logged.text = logged.text.slice(output.text.length);
    } else if (output.text.startsWith(logged.text) && !logged.ended) {
      rest = { ...output, text: output.text.slice(logged.text.length) };
      logged.text = "";
    } else {
      throw new ReplayDivergedError(`wrote ${quote(`"${logged.text}"`)}`, now);
    }

    if (logged && !logged.started && logged.text === "" && !logged.ended) {
      this.#messages.delete(output.messageId);
    }
    if (rest) this.requireCaughtUp(now, "message");
    return rest;
  }

  #repeatChanges(patch: PatchOperation[]): void {
    const changes = this.#changes!;
    for (const operation of patch) changes.repeated.push(operation);
    changes.countLeft -= patch.length;
    // The count keeps a value that changes back and forth from matching too early.
    if (changes.countLeft <= 0 && sameOperations(changes.logged, changes.repeated)) {
      this.#changes = undefined;
    }
  }
}

function eventText({ type, payload }: Pick<CustomEvent, "type"> & { payload?: unknown }): string {
  return `${type} ${JSON.stringify(payload ?? null)}`;
}

/** The model is shown the logged result, so it does not matter if the tool now returns another. */
function resultText(callId: string): string {
  return `ending the tool call ${callId}`;
}

function attachText(messageId: string, contentId: string): string {
  return `attaching ${contentId} to ${messageId}`;
}

function sameOperations(a: PatchBuffer, b: PatchBuffer): boolean {
  if (a.operations.length !== b.operations.length) return false;
  return firstDifference(a, b).length === 0;
}

function firstDifference(a: PatchBuffer, b: PatchBuffer): (PatchOperation | undefined)[] {
  const count = Math.max(a.operations.length, b.operations.length);
  for (let index = 0; index < count; index++) {
    const pair = [a.operations[index], b.operations[index]];
    if (JSON.stringify(pair[0]) !== JSON.stringify(pair[1])) return pair;
  }
  return [];
}

/** Without the value, because clients see the error and the key may not be shared. */
function describeChange(operation: PatchOperation | undefined): string {
  return quote(`"${operation?.op} ${operation?.path}"`);
}

function quote(text: string): string {
  return text.length > QUOTED_CHARS ? `${text.slice(0, QUOTED_CHARS)}…` : text;
}
