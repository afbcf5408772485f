/**
 * What an open turn has been given, and which writes it has begun: all that a replay needs besides
 * the log. The start of the instance (`onInit`) has a part of its own, which outlives the turn.
 */
import type { HostEvent } from "../../protocol/contract.js";
import type { Outcome } from "../../protocol/errors.js";
import type { ReplayPlan } from "../../protocol/executor-messages.js";

export interface ScopeHeader {
  seed: string;
  now: number;
  /** Where the scope's outputs start in the log. */
  position: number;
  event: Pick<HostEvent, "id" | "caller" | "metadata" | "config">;
}

/** The second member is a scope's tag, or a call's key, which starts with one. */
export type JournalEntry =
  | [kind: "scope", tag: string, header: ScopeHeader]
  | [kind: "delivered", tag: string, key: string, now: number]
  | [kind: "heard", tag: string, event: HostEvent]
  | [kind: "listens", tag: string, types: string[]]
  | [kind: "intent", key: string, label: string, repeatKey?: string]
  | [kind: "result", key: string, at: number, outcome: Outcome];

export interface RecordedScope extends ScopeHeader {
  tag: string;
  delivered: ReplayPlan["delivered"];
  heard: HostEvent[];
  /** The events that it last listened for. */
  listens?: string[];
  /** The label of each write that was begun, by its key; empty if it may have been a read. */
  intents: Map<string, string>;
  /** The digest of the `Idempotency-Key` that a write was sent with. */
  repeatKeys: Map<string, string>;
  results: Map<string, { at: number; outcome: Outcome }>;
}

export const START_TAG = "i";
export const TURN_TAG = "t";
export const HOOK_TAG = "h";

export function tagOf(key: string): string {
  const colon = key.indexOf(":");
  return colon === -1 ? key : key.slice(0, colon);
}

/** The entries of one scope. They are parsed back only if it has to be replayed. */
export class ScopeJournal {
  readonly #entries: JournalEntry[] = [];
  readonly #lines: string[] = [];
  #recorded: RecordedScope | undefined;
  #entriesRead = 0;
  #bytes = 0;
  #entriesMeasured = 0;

  constructor(readonly tag: string) {}

  add(entry: JournalEntry, line?: string): void {
    if (line !== undefined) this.#lines[this.#entries.length] = line;
    this.#entries.push(entry);
  }

  /** The size of its results. The other entries are small. */
  get bytes(): number {
    for (; this.#entriesMeasured < this.#entries.length; this.#entriesMeasured++) {
      const index = this.#entriesMeasured;
      if (this.#entries[index]![0] === "result") this.#bytes += this.#lineAt(index).length;
    }
    return this.#bytes;
  }

  get length(): number {
    return this.#entries.length;
  }

  linesFrom(index: number): string[] {
    return this.#entries.slice(index).map((_, offset) => this.#lineAt(index + offset));
  }

  /** Undefined until the scope has begun. */
  get recorded(): RecordedScope | undefined {
    while (this.#entriesRead < this.#entries.length)
      this.#read(this.#entries[this.#entriesRead++]!);
    return this.#recorded;
  }

  #lineAt(index: number): string {
    return (this.#lines[index] ??= JSON.stringify(this.#entries[index]));
  }

  #read(entry: JournalEntry): void {
    const recorded = this.#recorded!;
    switch (entry[0]) {
      case "scope":
        this.#recorded = {
          ...entry[2],
          tag: this.tag,
          delivered: [],
          heard: [],
          intents: new Map(),
          repeatKeys: new Map(),
          results: new Map(),
        };
        return;
      case "delivered":
        recorded.delivered.push([entry[2], entry[3]]);
        return;
      case "heard":
        recorded.heard.push(entry[2]);
        return;
      case "listens":
        recorded.listens = entry[2];
        return;
      case "intent":
        recorded.intents.set(entry[1], entry[2]);
        if (entry[3]) recorded.repeatKeys.set(entry[1], entry[3]);
        return;
      case "result":
        recorded.results.set(entry[1], { at: entry[2], outcome: entry[3] });
        return;
    }
  }
}

export class Journal {
  readonly turn: ScopeJournal;
  readonly wasLoaded: boolean;
  #start: ScopeJournal | undefined;
  #startWritten = 0;
  #turnWritten = 0;

  constructor(turnTag: string, storedLines?: string[]) {
    this.turn = new ScopeJournal(turnTag);
    this.wasLoaded = storedLines !== undefined;
    if (!storedLines) return;
    for (const line of storedLines) {
      const entry = JSON.parse(line) as JournalEntry;
      const tag = tagOf(entry[1]);
      if (entry[0] === "scope" && tag !== turnTag) this.#start = new ScopeJournal(tag);
      this.partFor(tag)?.add(entry, line);
    }
    this.#startWritten = this.#start?.length ?? 0;
    this.#turnWritten = this.turn.length;
  }

  get start(): ScopeJournal | undefined {
    return this.#start;
  }

  set start(part: ScopeJournal) {
    if (part !== this.#start) this.#startWritten = 0;
    this.#start = part;
  }

  partFor(tag: string): ScopeJournal | undefined {
    if (tag === this.turn.tag) return this.turn;
    return tag === this.#start?.tag ? this.#start : undefined;
  }

  /** The store has kept this many of the start's lines from an earlier turn. */
  skipStartLines(count: number): void {
    this.#startWritten = count;
  }

  takeUnwritten(): string[] {
    const turnLines = this.turn.linesFrom(this.#turnWritten);
    this.#turnWritten = this.turn.length;
    if (!this.#start || this.#startWritten === this.#start.length) return turnLines;
    const startLines = this.#start.linesFrom(this.#startWritten);
    this.#startWritten = this.#start.length;
    return [...startLines, ...turnLines];
  }
}
