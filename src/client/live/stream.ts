/** A client's one stream on a scope, shared by all who need it, and closed after the last. */
import type { BranchRun } from "../../protocol/resources.js";
import { createAbortError, type AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";
import { scopePath, segment, type Scope } from "../http/paths.js";
import { retrying } from "../retry.js";
import { Connection, type ConnectionStatus, type Cursor } from "./connection.js";
import type { Hub } from "./hub.js";
import { Link } from "./link.js";
import { Runs, type RunCompletedEvent } from "./runs.js";

/** Keeps a stream open. It hears each event at once, however busy the client's handlers are. */
export interface Holder {
  onEvent?(event: AgentEvent): void;
  /** The last call, with `disconnected`, comes when the hold ends for any reason. */
  onStatus?(status: ConnectionStatus): void;
}

export class Stream {
  readonly path: string;
  readonly link: Link;
  readonly connection: Connection;
  readonly runs = new Runs((runId) => this.#lookUpRun(runId));
  /** Resolves on the first frame, and rejects if the stream closes before it. */
  readonly opened: Promise<void>;
  status: ConnectionStatus = "connecting";
  /** The client tools that the server was last told of, and those in the latest stream query. */
  declaredTools = "";
  toolsAtConnect = "";

  /** Each with the way to release it. */
  readonly #holders = new Map<Holder, () => void>();
  readonly #lifetime = new AbortController();
  #runWaiters = 0;
  #resolveOpened!: () => void;
  #rejectOpened!: (error: AgentError) => void;

  constructor(
    readonly scope: Scope,
    cursor: Cursor,
    private readonly hub: Hub,
  ) {
    this.path = scopePath(scope);
    this.opened = new Promise((resolve, reject) => {
      this.#resolveOpened = resolve;
      this.#rejectOpened = reject;
    });
    // Whoever opened the stream may have given up on it before it fails.
    this.opened.catch(() => {});
    this.link = new Link(hub.http, hub.config, this.path);
    this.connection = new Connection(this.link, scope, cursor, {
      identity: () => hub.identify(this),
      onEvent: (event) => this.#onEvent(event),
      onStatus: (status) => this.#setStatus(status),
      onFailure: (error) => this.#fail(error),
    });
    void this.connection.run(this.signal);
  }

  /** Aborts when the stream closes. */
  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }

  /** Holds the stream until the returned function is called, `signal` aborts or it closes. */
  hold(holder: Holder, signal: AbortSignal | undefined): () => void {
    const release = (): void => {
      if (!this.#holders.delete(holder)) return;
      signal?.removeEventListener("abort", release);
      holder.onStatus?.("disconnected");
      if (this.#runWaiters === 0) this.closeUnlessHeld();
    };
    this.#holders.set(holder, release);
    signal?.addEventListener("abort", release);
    return release;
  }

  /** Those who only wait for a run are turned away. */
  closeUnlessHeld(): void {
    if (this.#holders.size === 0) this.#close(createAbortError("The live connection was closed."));
  }

  async waitForRun(runId: string, signal: AbortSignal | undefined): Promise<RunCompletedEvent> {
    this.#runWaiters++;
    try {
      return await this.runs.wait(runId, signal);
    } finally {
      if (--this.#runWaiters === 0) this.closeUnlessHeld();
    }
  }

  /** Only once the stream is open can a run not end unseen between the answer and the stream. */
  async #lookUpRun(runId: string): Promise<BranchRun> {
    const { signal } = this;
    const path = `${this.path}/runs${segment("runtimeRunId", runId)}`;
    await this.opened;
    return retrying(() => this.hub.http.json(path, { signal }), Infinity, signal);
  }

  #onEvent(event: AgentEvent): void {
    this.runs.observe(event);
    const audience = this.hub.requests.admit(event, this.scope);
    if (audience === "nobody") return;
    // Holders first, so that a handler finds a conversation already up to date.
    for (const holder of this.#holders.keys()) holder.onEvent?.(event);
    if (audience === "everyone") this.hub.dispatcher.dispatch(event);
  }

  #setStatus(status: ConnectionStatus): void {
    this.status = status;
    if (status === "connected") this.#resolveOpened();
    for (const holder of this.#holders.keys()) holder.onStatus?.(status);
    if (!this.signal.aborted) this.hub.onStatus(this);
  }

  #fail(error: AgentError): void {
    // Before the first frame, the caller hears of it through `opened`.
    const isUnheard = this.status !== "connecting";
    this.#close(error);
    if (isUnheard) this.hub.report(error);
  }

  #close(reason: AgentError): void {
    if (this.signal.aborted) return;
    this.#lifetime.abort();
    this.status = "disconnected";
    this.hub.streams.delete(this.path);
    this.#rejectOpened(reason);
    this.runs.rejectAll(reason);
    for (const release of this.#holders.values()) release();
    this.hub.onStatus(this);
  }
}
