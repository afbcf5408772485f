/** What a branch's log adds up to. The same fold runs as records are made and when they are read. */
import type { ProtocolEvent } from "../../protocol/events.js";
import type { JsonObject } from "../../protocol/json.js";
import { applyPatch } from "../../protocol/patch.js";
import type { ReviewRequest } from "../../protocol/resources.js";
import { EMPTY_CUBBY } from "../../protocol/sql.js";
import { isEventRecord } from "../../store/store.js";
import {
  MESSAGE_EVENTS,
  type OpenMessage,
  type OpenToolCall,
  followMessages,
} from "./open-messages.js";
import type {
  CubbyState,
  Input,
  LogRecord,
  Parking,
  PatchRecord,
  PrivateRecord,
  Question,
  Schedule,
  StateHeader,
  StopRequest,
  StoredFile,
  Summary,
  TurnUsage,
} from "./records.js";
import { hasType, patchOf } from "./records.js";

/** A client that was away for more restarts than this reloads the log. */
const KEPT_GENERATIONS = 32;

export interface AgentState extends StateHeader {
  data: JsonObject;
}

export interface OpenTurn {
  input: Input;
  bundle: string;
  startedAt: number;
  deaths: number;
  usage?: TurnUsage;
  stop?: StopRequest;
  parking?: Parking;
}

export const NEW_CUBBY: CubbyState = {
  version: EMPTY_CUBBY,
  pageCount: 0,
  migrations: [],
  checkpointAt: 0,
  diffsFrom: null,
  diffsTo: 0,
};

export function scheduleName(agentId: string, key: string): string {
  return `${agentId}/${key}`;
}

/** The members that a snapshot holds. */
const VALUES = [
  "messageCount",
  "turnCount",
  "lastMessageId",
  "summary",
  "greatestInputId",
  "generations",
  "queue",
] as const;
const MAPS = ["states", "cubbies", "files", "sandboxes", "schedules", "reviews"] as const;

export class Ledger {
  messageCount = 0;
  turnCount = 0;
  summary: Summary | undefined;
  lastMessageId: string | undefined;
  /** An `inputId` that sorts after this one is certainly new. */
  greatestInputId = "";
  generations: [id: string, after: number][] = [];
  queue: Input[] = [];
  states = new Map<string, AgentState>();
  cubbies = new Map<string, CubbyState>();
  files = new Map<string, StoredFile>();
  /** Only each one's last step. Its files are read from the log when it is used. */
  sandboxes = new Map<string, { position: number; version: number }>();
  schedules = new Map<string, Schedule>();
  reviews = new Map<string, ReviewRequest>();

  turn: OpenTurn | undefined;
  readonly questions = new Map<string, Question>();
  readonly openMessages = new Map<string, OpenMessage>();
  readonly openToolCalls = new Map<string, OpenToolCall>();

  #earliest: number | undefined;
  /** The last record, if its patch is in the next. */
  #awaitedPatch: PatchRecord | undefined;

  constructor(snapshot?: string) {
    if (snapshot === undefined) return;
    const stored = JSON.parse(snapshot) as Record<string, never>;
    for (const name of VALUES) this[name] = stored[name]!;
    for (const name of MAPS) this[name] = new Map<string, never>(stored[name]);
  }

  /** Only valid as a turn ends, when no turn, question or message is open. */
  snapshot(): string {
    const values = VALUES.map((name) => [name, this[name]]);
    const maps = MAPS.map((name) => [name, [...this[name]]]);
    return JSON.stringify(Object.fromEntries([...values, ...maps]));
  }

  applyLine(line: string): void {
    const isNeeded =
      this.#awaitedPatch ||
      !isEventRecord(line) ||
      MESSAGE_EVENTS.some((type) => hasType(line, type));
    if (isNeeded) this.apply(JSON.parse(line) as LogRecord);
  }

  /** Keeps the record's values, so they must not be used afterwards. */
  apply(record: LogRecord): void {
    if (this.#awaitedPatch) this.#applyPatch(this.#awaitedPatch, record);
    if (Array.isArray(record)) this.#applyPrivate(record);
    else this.#applyEvent(record as ProtocolEvent);
  }

  /** When the earliest question, review, schedule or timer of a parked turn falls due. */
  get nextDeadline(): number {
    return Math.min(
      this.turn?.parking?.wakeAt ?? Infinity,
      (this.#earliest ??= this.#findEarliest()),
    );
  }

  /** Whether a server that finds the log in this state has something to do at once. */
  get hasWorkInHand(): boolean {
    if (this.turn) return !this.turn.parking;
    return this.queue.length > 0 || this.openMessages.size > 0;
  }

  #findEarliest(): number {
    const times = [
      ...[...this.questions.values()].map(({ expiresAt }) => expiresAt),
      ...[...this.reviews.values()].map(({ expiresAt }) => Date.parse(expiresAt)),
      ...[...this.schedules.values()].map(({ at }) => at),
    ];
    return Math.min(...times);
  }

  #applyPatch(record: PatchRecord, next?: LogRecord): void {
    this.#awaitedPatch = undefined;
    applyPatch(this.states.get(record[1])!.data, patchOf(record, next));
  }

  #applyEvent(event: ProtocolEvent): void {
    followMessages(this.openMessages, this.openToolCalls, event);
    if (event.type !== "MESSAGE_STARTED") return;
    this.messageCount++;
    this.lastMessageId = event.messageId;
  }

  #applyPrivate(record: PrivateRecord): void {
    switch (record[0]) {
      case "generation":
        this.generations = [
          ...this.generations.slice(1 - KEPT_GENERATIONS),
          [record[1], record[2]],
        ];
        return;
      case "input": {
        const { inputId = "" } = record[1];
        if (inputId > this.greatestInputId) this.greatestInputId = inputId;
        this.queue.push(record[1]);
        return;
      }
      case "dequeue":
        this.queue = this.queue.filter((input) => input.runId !== record[1]);
        return;
      case "begin":
        this.turnCount++;
        this.turn = {
          input: this.queue.shift()!,
          bundle: record[1],
          startedAt: record[2],
          deaths: 0,
        };
        return;
      case "stop":
        this.turn!.stop = record[1];
        return;
      case "park":
        this.turn!.parking = record[1] ?? undefined;
        return;
      case "death":
        this.turn!.deaths++;
        return;
      case "effects":
        return;
      case "end":
        this.turn = undefined;
        return;
      case "state": {
        const data = record[3] ?? this.states.get(record[1])?.data ?? {};
        this.states.set(record[1], { ...record[2], data });
        return;
      }
      case "patch":
        if (record[2]) this.#applyPatch(record);
        else this.#awaitedPatch = record;
        return;
      case "usage": {
        const total = (this.turn!.usage ??= { inputTokens: 0, outputTokens: 0, cost: 0 });
        for (const key of ["inputTokens", "outputTokens", "cost"] as const)
          total[key] += record[1][key];
        return;
      }
      case "summary":
        this.summary = record[1];
        return;
      case "cubby":
        this.cubbies.set(record[1], {
          ...(this.cubbies.get(record[1]) ?? NEW_CUBBY),
          ...record[2],
        });
        return;
      case "sandbox": {
        const [, name, step] = record;
        const version = step.version?.number ?? this.sandboxes.get(name)?.version ?? 0;
        this.sandboxes.set(name, { position: step.position, version });
        return;
      }
      case "sandbox.rewind":
        if (record[2] === null) this.sandboxes.delete(record[1]);
        else this.sandboxes.get(record[1])!.position = record[2];
        return;
      case "file":
        this.files.set(record[1].id, record[1]);
        return;
      case "unfile":
        this.files.delete(record[1]);
        return;
      case "assign":
        this.questions.get(record[1])!.responderId = record[2];
        return;
      default:
        this.#applyToDeadlines(record);
        this.#earliest = undefined;
    }
  }

  #applyToDeadlines(record: PrivateRecord): void {
    switch (record[0]) {
      case "question":
        this.questions.set(record[1].id, record[1]);
        return;
      case "review":
        this.reviews.set(record[1].requestId, record[1]);
        return;
      case "decided":
        this.questions.delete(record[1]);
        this.reviews.delete(record[1]);
        return;
      case "schedule":
        this.schedules.set(scheduleName(record[1].agentId, record[1].key), record[1]);
        return;
      case "unschedule":
        this.schedules.delete(scheduleName(record[1], record[2]));
        return;
      case "fork":
        this.turn = undefined;
        this.queue = [];
        this.greatestInputId = "";
        this.generations = this.generations.slice(-1);
        for (const map of [this.questions, this.reviews, this.schedules]) map.clear();
        return;
    }
  }
}
