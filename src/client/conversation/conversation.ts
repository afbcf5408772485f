/** The one reducer. History and live events go through it alike, so they give the same page. */
import { requestIdOf, type QuestionEvent } from "../../protocol/events.js";
import type { JsonObject } from "../../protocol/json.js";
import type { SharedState } from "../../protocol/resources.js";
import { isQuestionEvent, isRequestEndEvent, type AgentEvent } from "../events.js";
import { Listeners } from "../listeners.js";
import { activeRunAfter } from "../live/runs.js";
import type { ConversationMessage } from "./message.js";
import { StateMirror } from "./state-mirror.js";
import { Transcript } from "./transcript.js";

export type ConversationStatus = "idle" | "running" | "waiting";

export interface RunError {
  type?: string;
  message?: string;
}

/** Each value that it gives is a snapshot: never changed, and replaced only when it differs. */
export class Conversation<State = JsonObject> {
  /** @internal */
  protected transcript = new Transcript();
  /** @internal */
  protected mirror = this.#newMirror();
  /** @internal */
  protected readonly listeners = new Listeners<[]>();
  #agentId: string | undefined;
  #sequenceNumber = 0;
  #activeRunId: string | undefined;
  #error: RunError | undefined;
  #requests: readonly QuestionEvent[] = [];

  /** `state` is that of `agentId`, or else of the first agent to change its state. */
  constructor(agentId?: string) {
    this.#agentId = agentId;
  }

  get messages(): readonly ConversationMessage[] {
    return this.transcript.messages;
  }

  /** Empty until the first `STATE_DELTA` or `loadState`. */
  get state(): State {
    return this.mirror.read() as State;
  }

  /** Whether a patch failed to apply. `state` then stands still until `loadState`. */
  get isStateStale(): boolean {
    this.mirror.read();
    return this.mirror.isStale;
  }

  get status(): ConversationStatus {
    if (this.#requests.length > 0) return "waiting";
    return this.#activeRunId === undefined ? "idle" : "running";
  }

  get activeRunId(): string | undefined {
    return this.#activeRunId;
  }

  /** Why the last run failed, until the next one starts. */
  get error(): RunError | undefined {
    return this.#error;
  }

  /** The questions that wait for an answer, oldest first. */
  get requests(): readonly QuestionEvent[] {
    return this.#requests;
  }

  /** That of the last event applied. */
  get sequenceNumber(): number {
    return this.#sequenceNumber;
  }

  /** Calls `listener` after each change, and returns the way to stop. It needs no `this`. */
  readonly subscribe = (listener: () => void): (() => void) => this.listeners.add(listener);

  /** An event at or before `sequenceNumber` is skipped, so history and a stream may overlap. */
  apply(event: AgentEvent): void {
    if (this.reduce(event)) this.listeners.call();
  }

  /** Takes what `getState` gave. Deltas that it already includes are skipped. */
  loadState(shared: SharedState<State>): void {
    this.mirror.load(shared as SharedState);
    this.listeners.call();
  }

  /** @internal Tells no listener. Returns whether the event was news. */
  protected reduce(event: AgentEvent): boolean {
    if (event.sequenceNumber !== undefined) {
      if (event.sequenceNumber <= this.#sequenceNumber) return false;
      this.#sequenceNumber = event.sequenceNumber;
    }
    this.#followRun(event);
    if (event.type === "STATE_DELTA") {
      if (event.agentId === (this.#agentId ??= event.agentId)) this.mirror.add(event);
    } else if (isQuestionEvent(event)) {
      if (this.#indexOfRequest(requestIdOf(event)) >= 0) return false;
      this.#requests = [...this.#requests, event];
    } else if (isRequestEndEvent(event)) {
      const index = this.#indexOfRequest(event.requestId);
      if (index >= 0) this.#requests = this.#requests.toSpliced(index, 1);
    } else if (event.type === "STREAM_RESET") {
      this.clear();
      this.onLogReplaced();
    } else {
      this.transcript.apply(event);
    }
    return true;
  }

  /** @internal */
  protected clear(): void {
    this.transcript = new Transcript();
    this.mirror = this.#newMirror();
    this.#sequenceNumber = 0;
    this.#activeRunId = this.#error = undefined;
    this.#requests = [];
  }

  /** @internal */
  protected onLogReplaced(): void {}

  /** @internal */
  protected onStateStale(): void {}

  #newMirror(): StateMirror {
    return new StateMirror(() => this.onStateStale());
  }

  #followRun(event: AgentEvent): void {
    const wasIdle = this.#activeRunId === undefined;
    this.#activeRunId = activeRunAfter(this.#activeRunId, event);
    if (event.type === "BRANCH_RUN_STARTED" && wasIdle) this.#error = undefined;
    if (event.type === "BRANCH_RUN_COMPLETED" && (event.errorType ?? event.errorMessage)) {
      this.#error = { type: event.errorType, message: event.errorMessage };
    }
  }

  #indexOfRequest(requestId: string): number {
    return this.#requests.findIndex((request) => requestIdOf(request) === requestId);
  }
}
