/** A `Conversation` that loads itself and stays up to date. */
import type { JsonObject } from "../../protocol/json.js";
import type { SharedState } from "../../protocol/resources.js";
import type { AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";
import type { AgentHttpApi } from "../http/api.js";
import type { Scope } from "../http/paths.js";
import type { ConnectionStatus } from "../live/connection.js";
import type { Hub } from "../live/hub.js";
import { abortable, retrying, throwIfAborted } from "../retry.js";
import { Conversation } from "./conversation.js";

export interface WatchOptions {
  /** Load only about this many of the last events, in whole turns. */
  limit?: number;
  /** Closes the conversation, while it loads or at any time after. */
  signal?: AbortSignal;
}

export class LiveConversation<State = JsonObject> extends Conversation<State> {
  #connection: ConnectionStatus = "connecting";
  /** The first event that has been loaded. */
  #first = 1;
  #loadingEarlier: Promise<void> | undefined;
  #release!: () => void;
  readonly #lifetime = new AbortController();

  private constructor(
    private readonly api: AgentHttpApi,
    private readonly hub: Hub,
    private readonly scope: Scope,
    private readonly limit: number | undefined,
  ) {
    super(scope.agentId);
  }

  /** Use `chat.watch()`. */
  static async open<State>(
    api: AgentHttpApi,
    hub: Hub,
    scope: Scope,
    { limit, signal }: WatchOptions,
  ): Promise<LiveConversation<State>> {
    throwIfAborted(signal);
    const conversation = new LiveConversation<State>(api, hub, scope, limit);
    try {
      await abortable(conversation.#load(signal), signal);
      return conversation;
    } catch (error) {
      conversation.close();
      throw error;
    }
  }

  /** `disconnected` is final: it was closed, or the server refused it and `onError` was told. */
  get connection(): ConnectionStatus {
    return this.#connection;
  }

  get hasEarlier(): boolean {
    return this.#first > 1;
  }

  /** Puts about `limit` more events' worth of messages in front. */
  loadEarlier(): Promise<void> {
    return (this.#loadingEarlier ??= this.#prependPage().finally(() => {
      this.#loadingEarlier = undefined;
    }));
  }

  /** Stops following. What it holds can still be read. */
  close(): void {
    this.#release?.();
  }

  protected override reset(): void {
    super.reset();
    this.#first = 1;
    // The new log may have no delta to bring the state's defaults.
    this.mirror.isStale = true;
    this.onStateStale();
  }

  protected override onStateStale(): void {
    const { mirror } = this;
    const { signal } = this.#lifetime;
    retrying(() => this.#fetchState(), Infinity, signal).then(
      (shared) => mirror === this.mirror && this.loadState(shared),
      (error: AgentError) => signal.aborted || this.hub.report(error),
    );
  }

  /** Subscribes first, and keeps what comes until the history up to that point has loaded. */
  async #load(signal: AbortSignal | undefined): Promise<void> {
    const stream = this.hub.streamFor(this.scope);
    let early: AgentEvent[] | undefined = [];
    const onEvent = (event: AgentEvent): unknown => (early ? early.push(event) : this.apply(event));
    const onStatus = (status: ConnectionStatus): void => this.#setConnection(status);
    this.#connection = stream.status;
    this.#release = stream.hold({ onEvent, onStatus }, signal);
    await stream.opened;

    const firstLive = early.find((event) => event.sequenceNumber !== undefined)?.sequenceNumber;
    const before = firstLive ?? stream.connection.cursor.after! + 1;
    const [history, shared] = await Promise.all([this.#fetchTurns(before), this.#fetchState()]);
    this.#first = history[0]?.sequenceNumber ?? 1;
    this.loadState(shared);
    for (const event of history.concat(early)) this.apply(event);
    early = undefined;
    // A run that began before the stream opened can now be named in a Stop.
    stream.runs.activeRunId ??= this.activeRunId;
  }

  async #prependPage(): Promise<void> {
    const { transcript } = this;
    const events = await this.#fetchTurns(this.#first);
    // After a reset they belong to a log that is gone.
    if (transcript !== this.transcript || events.length === 0) return;
    this.#first = events[0]!.sequenceNumber!;
    transcript.prepend(events);
    this.listeners.call();
  }

  /** The last events before `before`, from the start of a turn so that nothing open is missed. */
  async #fetchTurns(before: number): Promise<AgentEvent[]> {
    const { sessionId, branchId } = this.scope;
    let events: AgentEvent[] = [];
    for (let { limit } = this; before > 1; limit &&= limit * 2) {
      const page = await this.api.getBranchEvents(sessionId, branchId, { before, limit });
      events = page.concat(events);
      before = page[0]?.sequenceNumber ?? 1;
      const start = events.findIndex(startsTurn);
      if (before > 1 && start >= 0) return events.slice(start);
    }
    return events;
  }

  #fetchState(): Promise<SharedState<State>> {
    const { agentId, sessionId, branchId } = this.scope;
    return this.api.getState(agentId, sessionId, branchId);
  }

  #setConnection(status: ConnectionStatus): void {
    this.#connection = status;
    if (status === "disconnected") this.#lifetime.abort();
    this.listeners.call();
  }
}

/** A run that was stopped in the queue ends at once, perhaps in the middle of another's turn. */
function startsTurn(event: AgentEvent, index: number, events: AgentEvent[]): boolean {
  if (event.type !== "BRANCH_RUN_STARTED") return false;
  const next = events[index + 1];
  return next !== undefined && next.type !== "BRANCH_RUN_COMPLETED";
}
