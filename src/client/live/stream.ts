/**
 * A client's one stream on a scope. It turns connections that come and go into each event once and
 * in order, is shared by all who need it, and closes after the last.
 */
import { eventIdOf } from "../../protocol/events.js";
import type { BatchFrame, StreamQuery } from "../../protocol/frames.js";
import type { BranchRun } from "../../protocol/resources.js";
import {
  createAbortError,
  isRefusal,
  isUnavailable,
  parseErrorResponse,
  type AgentError,
} from "../errors.js";
import type { AgentEvent } from "../events.js";
import { runPath, scopePath, type Scope } from "../http/paths.js";
import { abortable, backOff, deferred, retrying, type Deferred } from "../retry.js";
import type { Hub } from "./hub.js";
import { Link } from "./link.js";
import { Runs, type RunCompletedEvent } from "./runs.js";

/** A connection that ends sooner, with nothing delivered, does not end an outage. */
const STABLE_MS = 1000;
/** After a 429, back off as if the server had been down for this long. */
const RATE_LIMITED_OUTAGE_MS = 10_000;

export type ConnectionStatus = "connecting" | "connected" | "reconnecting" | "disconnected";

/** A place in a branch's log. Without `after`, the present. */
export type Cursor = Pick<StreamQuery, "after" | "generation">;

/** @internal Keeps a stream open. It hears each event at once, however busy handlers are. */
export interface Holder {
  hearEvent?(event: AgentEvent): void;
  /** The last call, with `disconnected`, comes when the hold ends for any reason. */
  hearStatus?(status: ConnectionStatus): void;
}

/** @internal */
export class Stream {
  readonly path: string;
  readonly link: Link;
  readonly runs = new Runs((runId) => this.#lookUpRun(runId));
  /** Resolves on the first frame, and rejects if the stream closes before it. */
  readonly opened = deferred();
  status: ConnectionStatus = "connecting";
  /** Why it ended, unless it was closed. */
  failure: AgentError | undefined;

  /** Each with the way to release it. */
  readonly #holders = new Map<Holder, () => void>();
  readonly #runWaiters = new Set<Deferred<RunCompletedEvent>>();
  readonly #lifetime = new AbortController();
  #connection!: AbortController;
  /** The client tools that the server was last told of. */
  #declaredTools = "";

  constructor(
    readonly scope: Scope,
    /** Moves with each event that is delivered. */
    readonly cursor: Cursor,
    private readonly hub: Hub,
  ) {
    this.path = scopePath(scope);
    this.link = new Link(hub.http, hub.config, this.path);
    // Whoever opened the stream may have given up on it before it fails.
    this.opened.promise.catch(() => {});
    void this.#keepConnected();
  }

  /** Holds the stream until the returned function is called, `signal` aborts or it closes. */
  hold(holder: Holder, signal?: AbortSignal): () => void {
    const release = (): void => {
      if (!this.#holders.delete(holder)) return;
      signal?.removeEventListener("abort", release);
      holder.hearStatus?.("disconnected");
      if (this.#runWaiters.size === 0) this.closeUnlessHeld();
    };
    this.#holders.set(holder, release);
    signal?.addEventListener("abort", release);
    return release;
  }

  /** Those who only wait for a run are turned away. */
  closeUnlessHeld(): void {
    if (this.#holders.size === 0) this.#close(createAbortError("The live connection was closed."));
  }

  /** Delivers the events after `after` again. */
  rewind(after: number): void {
    this.cursor.after = after;
    this.#connection.abort();
  }

  waitForRun(runId: string, signal: AbortSignal | undefined): Promise<RunCompletedEvent> {
    const waiter = deferred<RunCompletedEvent>();
    this.#runWaiters.add(waiter);
    this.runs.wait(runId).then(waiter.resolve, waiter.reject);
    return abortable(waiter.promise, signal).finally(() => {
      this.#runWaiters.delete(waiter);
      if (this.#runWaiters.size === 0) this.closeUnlessHeld();
    });
  }

  /** Tells the server of the registered tools, unless it knows them. */
  declareTools(): void {
    const { outbox, responderId, tools } = this.hub;
    const { names } = tools;
    if (names.join() === this.#declaredTools) return;
    this.#declaredTools = names.join();
    const input = { type: "CLIENT_TOOLS_DECLARATION", responderId, tools: names } as const;
    outbox.send(this.scope, input, this.#lifetime.signal).catch((error: AgentError) => {
      // Anything else means that the stream is down, and it declares them as it reconnects.
      if (isRefusal(error) && this.status === "connected") this.hub.report(error);
    });
  }

  /** Connects again and again, until the stream closes. Never rejects. */
  async #keepConnected(): Promise<void> {
    const { signal } = this.#lifetime;
    const deadline = this.hub.retryDeadline();
    let outageStart = Date.now();
    while (!signal.aborted) {
      const startedAt = Date.now();
      const startedAfter = this.cursor.after;
      const failure = await this.#connect().catch((error: AgentError) => error);
      if (signal.aborted) return;
      // A node that takes a stream and then closes it is as good as unavailable.
      const error =
        failure ?? parseErrorResponse({ status: 503 }, { title: "The server closed the stream." });
      const now = Date.now();

      // A first connection that reaches no server fails at once: the address may simply be wrong.
      const isFirst = this.status === "connecting";
      const mayPass = isFirst ? isUnavailable(error) && now < deadline : !isRefusal(error);
      const isRateLimited = error.statusCode === 429;
      if (!mayPass && !isRateLimited) return this.#fail(error);

      if (this.status === "connected") {
        if (this.cursor.after !== startedAfter || now - startedAt > STABLE_MS) outageStart = now;
        this.#setStatus("reconnecting");
      }
      const outageMs = now - outageStart + (isRateLimited ? RATE_LIMITED_OUTAGE_MS : 0);
      await backOff(outageMs, signal).catch(() => {});
    }
  }

  #connect(): Promise<void> {
    const { signal } = (this.#connection = new AbortController());
    const { responderId } = this.hub;
    const tools = (this.#declaredTools = this.hub.tools.names.join());
    const query: StreamQuery = { frames: "batch", ...this.cursor, responderId };
    if (tools) query.tools = tools;
    return this.link.run(query, signal, (frame) => {
      if (signal.aborted) return;
      // A declaration made while connecting may have reached the server before the stream did.
      if (frame.opened) this.#declaredTools = tools;
      this.#receive(frame, signal);
    });
  }

  /** Any handler may end the connection, so `signal` is checked before each delivery. */
  #receive(frame: BatchFrame, signal: AbortSignal): void {
    const { cursor } = this;
    const { generation, opened, events = [], notices = [], replies = [] } = frame;
    if (generation || opened?.reset) cursor.generation = generation ?? undefined;
    if (opened) {
      if (opened.reset || cursor.after === undefined) cursor.after = opened.after;
      this.opened.resolve();
      this.declareTools();
      this.#setStatus("connected");
      const reason = "The server's log has been replaced.";
      if (opened.reset && !signal.aborted) this.#deliver({ type: "STREAM_RESET", reason });
    }

    let sequenceNumber = frame.first!;
    for (const event of events) {
      const expected = cursor.after! + 1;
      // A frame was lost or mangled on the way. The next connection fetches it.
      if (sequenceNumber > expected || !event.type) this.#connection.abort();
      if (signal.aborted) return;
      if (sequenceNumber++ !== expected) continue;

      cursor.after = event.sequenceNumber = expected;
      event.eventId = eventIdOf(this.scope.branchId, expected);
      this.#deliver(event as AgentEvent);
    }

    for (const notice of notices) {
      if (notice.type && !signal.aborted) this.#deliver(notice);
    }

    // The server ends a stream for good with a reply to no input.
    const farewell = replies.find((reply) => reply.ref === 0);
    const error = farewell && parseErrorResponse(farewell, farewell.body);
    if (error && isRefusal(error)) this.#fail(error);
  }

  /** A logged event has a `sequenceNumber`; a notice has none. */
  #deliver(event: AgentEvent): void {
    event.sessionId = this.scope.sessionId;
    event.branchId = this.scope.branchId;
    this.runs.observe(event);
    const audience = this.hub.requests.admit(event, this.scope);
    if (audience === "nobody") return;
    // Holders first, so that a handler finds a conversation already up to date.
    for (const holder of this.#holders.keys()) holder.hearEvent?.(event);
    if (audience === "everyone") this.hub.dispatcher.dispatch(event);
  }

  /** Only once the stream is open can a run not end unseen between the answer and the stream. */
  async #lookUpRun(runId: string): Promise<BranchRun> {
    const { signal } = this.#lifetime;
    const path = runPath(this.scope, runId);
    await this.opened.promise;
    return retrying(() => this.hub.http.json(path, { signal }), Infinity, signal);
  }

  #setStatus(status: ConnectionStatus): void {
    this.status = status;
    for (const holder of this.#holders.keys()) holder.hearStatus?.(status);
    // A holder may have closed the stream, which has then been announced.
    if (this.status === status) this.hub.statusListeners.call(status, this.scope);
  }

  #fail(error: AgentError): void {
    // Before the first frame, the caller hears of it through `opened`.
    const isUnheard = this.status === "connected" || this.status === "reconnecting";
    this.failure = error;
    this.#close(error);
    if (isUnheard) this.hub.report(error);
  }

  #close(reason: AgentError): void {
    if (this.status === "disconnected") return;
    this.status = "disconnected";
    this.#lifetime.abort(reason);
    this.#connection.abort(reason);
    this.hub.streams.delete(this.path);
    for (const waiter of [this.opened, ...this.#runWaiters]) waiter.reject(reason);
    for (const release of this.#holders.values()) release();
    this.#setStatus("disconnected");
  }
}
