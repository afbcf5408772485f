/** A `Conversation` that loads itself and stays up to date. */
import type { JsonObject } from "../../protocol/json.js";
import type { SharedState } from "../../protocol/resources.js";
import type { AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";
import type { AgentHttpApi } from "../http/api.js";
import { scopePath, type Scope } from "../http/paths.js";
import { readBack } from "../history.js";
import type { Hub } from "../live/hub.js";
import type { ConnectionStatus, Holder, Stream } from "../live/stream.js";
import { abortable, retrying } from "../retry.js";
import { Conversation } from "./conversation.js";

export interface WatchOptions {
  /** Load only about this many of the last events, in whole turns. */
  limit?: number;
  /** Closes the conversation, while it loads or at any time after. */
  signal?: AbortSignal;
}

export class LiveConversation<State = JsonObject> extends Conversation<State> {
  /** @internal Settles when it has first loaded. */
  readonly opened: Promise<void>;
  /** @internal Why it is `disconnected`, unless it was closed. */
  failure: AgentError | undefined;
  #connection: ConnectionStatus = "connecting";
  /** The first event that has been loaded. */
  #first = 1;
  #loadingEarlier: Promise<void> | undefined;
  #holder: Holder | undefined;
  #release: (() => void) | undefined;
  readonly #lifetime = new AbortController();

  /** @internal Use `chat.watch()`. */
  constructor(
    private readonly api: AgentHttpApi,
    private readonly hub: Hub,
    private scope: Scope,
    private readonly options: WatchOptions,
  ) {
    super(scope.agentId);
    this.opened = abortable(
      this.#load(hub.streamFor(scope), hub.retryDeadline()),
      options.signal,
    ).catch((error) => {
      this.close();
      throw error;
    });
  }

  /** `disconnected` is final: it was closed, or the server refused it and `onError` was told. */
  get connection(): ConnectionStatus {
    return this.#connection;
  }

  get branchId(): string {
    return this.scope.branchId;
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

  /** @internal Use `chat.switchBranch()`. It shows the old branch until the new one has loaded. */
  async move(from: string, to: Stream): Promise<void> {
    const { signal } = this.#lifetime;
    await this.opened.catch(() => {});
    if (signal.aborted || scopePath(this.scope) !== from) return;
    try {
      await this.#load(to, Infinity);
    } catch (error) {
      if (signal.aborted) return;
      this.close();
      throw error;
    }
  }

  /** @internal */
  protected override onLogReplaced(): void {
    this.#first = 1;
    // The new log may have no delta to bring the state's defaults.
    this.mirror.markStale();
  }

  /** @internal */
  protected override onStateStale(): void {
    const { mirror } = this;
    const { signal } = this.#lifetime;
    retrying(() => this.#fetchState(), Infinity, signal).then(
      (shared) => mirror === this.mirror && this.loadState(shared),
      (error: AgentError) => signal.aborted || this.hub.report(error),
    );
  }

  /** Subscribes first, and keeps what comes until the history up to that point has loaded. */
  async #load(stream: Stream, deadline: number): Promise<void> {
    let early: AgentEvent[] | undefined = [];
    const hearEvent = (event: AgentEvent): unknown =>
      early ? early.push(event) : this.apply(event);
    const hearStatus = (status: ConnectionStatus): void => {
      if (this.#holder !== holder) return;
      this.failure = stream.failure;
      this.#setConnection(status);
    };
    const holder: Holder = (this.#holder = { hearEvent, hearStatus });
    const releaseEarlier = this.#release;
    this.#connection = stream.status;
    this.#release = stream.hold(holder, this.options.signal);
    releaseEarlier?.();
    await stream.opened.promise;

    const firstLive = early.find((event) => event.sequenceNumber !== undefined)?.sequenceNumber;
    const before = firstLive ?? stream.cursor.after! + 1;
    const { scope } = stream;
    const [history, shared] = await retrying(
      () => Promise.all([this.#fetchTurns(before, scope), this.#fetchState(scope)]),
      deadline,
      this.#lifetime.signal,
    );
    this.clear();
    this.scope = scope;
    this.#first = history[0]?.sequenceNumber ?? 1;
    this.mirror.load(shared as SharedState);
    for (const event of history.concat(early)) this.reduce(event);
    early = undefined;
    // A run that began before the stream opened can now be named in a Stop.
    stream.runs.activeRunId ??= this.activeRunId;
    this.listeners.call();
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
  #fetchTurns(before: number, scope = this.scope): Promise<AgentEvent[]> {
    return readBack(this.api, scope, { before, limit: this.options.limit }, startsTurn);
  }

  #fetchState({ agentId, sessionId, branchId } = this.scope): Promise<SharedState<State>> {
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
