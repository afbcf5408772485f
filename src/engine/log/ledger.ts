/** What a branch's log adds up to. The same fold runs as records are made and when they are read. */
import type { ProtocolEvent } from "../../protocol/events.js";
import type { JsonObject } from "../../protocol/json.js";
import { applyPatch } from "../../protocol/patch.js";
import type { ReviewRequest } from "../../protocol/resources.js";
import type {
  Input,
  LogRecord,
  Parking,
  PrivateRecord,
  Question,
  StateHeader,
  StopRequest,
} from "./records.js";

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
  stop?: StopRequest;
  parking?: Parking;
}

interface LedgerSnapshot {
  messageCount: number;
  greatestInputId: string;
  generations: [id: string, after: number][];
  queue: Input[];
  states: [agentId: string, AgentState][];
  reviews: ReviewRequest[];
}

export class Ledger {
  messageCount = 0;
  /** An `inputId` that sorts after this one is certainly new. */
  greatestInputId = "";
  generations: LedgerSnapshot["generations"] = [];
  queue: Input[] = [];
  states = new Map<string, AgentState>();
  reviews = new Map<string, ReviewRequest>();

  turn: OpenTurn | undefined;
  readonly questions = new Map<string, Question>();
  /** The text so far of each open message. */
  readonly openMessages = new Map<string, string>();

  constructor(snapshot?: string) {
    if (snapshot === undefined) return;
    const { states, reviews, ...rest } = JSON.parse(snapshot) as LedgerSnapshot;
    Object.assign(this, rest);
    this.states = new Map(states);
    this.reviews = new Map(reviews.map((review) => [review.requestId, review]));
  }

  /** Only valid as a turn ends, when no turn, question or message is open. */
  snapshot(): string {
    const { messageCount, greatestInputId, generations, queue } = this;
    const states = [...this.states];
    const reviews = [...this.reviews.values()];
    const snapshot = { messageCount, greatestInputId, generations, queue, states, reviews };
    return JSON.stringify(snapshot satisfies LedgerSnapshot);
  }

  /** Keeps the record's values, so they must not be used afterwards. */
  apply(record: LogRecord): void {
    if (Array.isArray(record)) this.#applyPrivate(record);
    else this.#applyEvent(record as ProtocolEvent);
  }

  /** When the earliest question, review or timer of a parked turn falls due. */
  get nextDeadline(): number {
    let deadline = this.turn?.parking?.wakeAt ?? Infinity;
    for (const { expiresAt } of this.questions.values()) deadline = Math.min(deadline, expiresAt);
    for (const { expiresAt } of this.reviews.values()) {
      deadline = Math.min(deadline, Date.parse(expiresAt));
    }
    return deadline;
  }

  /** Whether a server that finds the log in this state has something to do at once. */
  get hasWorkInHand(): boolean {
    if (this.turn) return !this.turn.parking;
    return this.queue.length > 0 || this.openMessages.size > 0;
  }

  #applyEvent(event: ProtocolEvent): void {
    switch (event.type) {
      case "MESSAGE_STARTED":
        this.messageCount++;
        return;
      case "TEXT_MESSAGE_START":
        this.openMessages.set(event.messageId, "");
        return;
      case "TEXT_DELTA":
        this.openMessages.set(event.messageId, this.openMessages.get(event.messageId) + event.text);
        return;
      case "TEXT_MESSAGE_END":
        this.openMessages.delete(event.messageId);
        return;
    }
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
      case "end":
        this.turn = undefined;
        return;
      case "state": {
        const data = record[3] ?? this.states.get(record[1])?.data ?? {};
        this.states.set(record[1], { ...record[2], data });
        return;
      }
      case "patch":
        applyPatch(this.states.get(record[1])!.data, record[2]);
        return;
      case "question":
        this.questions.set(record[1].id, record[1]);
        return;
      case "assign":
        this.questions.get(record[1])!.responderId = record[2];
        return;
      case "review":
        this.reviews.set(record[1].requestId, record[1]);
        return;
      case "decided":
        this.questions.delete(record[1]);
        this.reviews.delete(record[1]);
        return;
    }
  }
}
