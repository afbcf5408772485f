/** Turns connections that come and go into one stream: each event once, and in order. */
import { eventIdOf } from "../../protocol/events.js";
import type { BatchFrame, StreamQuery } from "../../protocol/frames.js";
import { createNetworkError, isRefusal, parseErrorResponse, type AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";
import type { Scope } from "../http/paths.js";
import { backOff } from "../retry.js";
import type { Link } from "./link.js";

/** A connection that ends sooner, with nothing delivered, does not end an outage. */
const STABLE_MS = 1000;
/** After a 429, back off as if the server had been down for this long. */
const RATE_LIMITED_OUTAGE_MS = 10_000;

export type ConnectionStatus = "connecting" | "connected" | "reconnecting" | "disconnected";

/** A place in a branch's log. Without `after`, the present. */
export type Cursor = Pick<StreamQuery, "after" | "generation">;

export interface ConnectionOwner {
  /** What to tell the server about this client, asked for at each connect. */
  identity(): Pick<StreamQuery, "responderId" | "tools">;
  /** A logged event has a `sequenceNumber`; a notice has none. Must not throw. */
  onEvent(event: AgentEvent): void;
  onStatus(status: ConnectionStatus): void;
  /** The stream cannot go on. The owner must abort the signal that it gave to `run`. */
  onFailure(error: AgentError): void;
}

export class Connection {
  #attempt = new AbortController();
  /** When the current attempt's first frame came. */
  #openedAt: number | undefined;
  #hasOpened = false;

  constructor(
    private readonly link: Link,
    private readonly scope: Scope,
    /** Moves with each event that is delivered. */
    readonly cursor: Cursor,
    private readonly owner: ConnectionOwner,
  ) {}

  /** Connects again and again, until `signal` aborts. Never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.#attempt.abort());
    let outageStart = Date.now();
    while (!signal.aborted) {
      const startedAfter = this.cursor.after;
      const error = await this.#connectOnce();
      if (signal.aborted) return;

      // A first connection fails at once, since the address or the token may simply be wrong.
      const isRateLimited = error.statusCode === 429;
      if (!isRateLimited && (isRefusal(error) || !this.#hasOpened)) {
        return this.owner.onFailure(error);
      }

      const now = Date.now();
      if (this.#openedAt !== undefined) {
        const wasUseful = this.cursor.after !== startedAfter || now - this.#openedAt > STABLE_MS;
        if (wasUseful) outageStart = now;
        this.owner.onStatus("reconnecting");
      }
      const outageMs = now - outageStart + (isRateLimited ? RATE_LIMITED_OUTAGE_MS : 0);
      await backOff(outageMs, signal).catch(() => {});
    }
  }

  /** Delivers the events after `after` again. */
  rewind(after: number): void {
    this.cursor.after = after;
    this.#attempt.abort();
  }

  /** Resolves with why the connection ended. */
  async #connectOnce(): Promise<AgentError> {
    const { signal } = (this.#attempt = new AbortController());
    const query: StreamQuery = { frames: "batch", ...this.cursor, ...this.owner.identity() };
    this.#openedAt = undefined;
    try {
      await this.link.run(query, signal, (frame) => this.#receive(frame, signal));
      return createNetworkError("The server did not open a stream. Check baseUrl.");
    } catch (error) {
      return error as AgentError;
    }
  }

  /** Any handler may end the connection, so `signal` is checked before each delivery. */
  #receive(frame: BatchFrame, signal: AbortSignal): void {
    if (signal.aborted) return;
    const { cursor } = this;
    if (frame.generation || frame.opened?.reset) cursor.generation = frame.generation ?? undefined;
    if (frame.opened) this.#open(frame.opened, signal);

    let sequenceNumber = frame.first ?? 0;
    for (const event of frame.events ?? []) {
      if (signal.aborted) return;
      const expected = cursor.after! + 1;
      // A frame was lost on the way. The next connection fetches it.
      if (sequenceNumber > expected) return this.#attempt.abort();
      if (sequenceNumber++ < expected) continue;

      cursor.after = event.sequenceNumber = expected;
      event.eventId = eventIdOf(this.scope.branchId, expected);
      this.#deliver(event as AgentEvent);
    }

    for (const notice of frame.notices ?? []) {
      if (!signal.aborted) this.#deliver(notice);
    }

    // The server ends a stream for good with a reply to no input.
    const farewell = frame.replies?.find((reply) => reply.ref === 0);
    if (!farewell) return;
    const error = parseErrorResponse(farewell, farewell.body);
    if (isRefusal(error)) this.owner.onFailure(error);
  }

  #open({ after, reset }: NonNullable<BatchFrame["opened"]>, signal: AbortSignal): void {
    this.#openedAt = Date.now();
    this.#hasOpened = true;
    if (reset || this.cursor.after === undefined) this.cursor.after = after;
    this.owner.onStatus("connected");
    if (reset && !signal.aborted) {
      this.#deliver({ type: "STREAM_RESET", reason: "The server's log has been replaced." });
    }
  }

  #deliver(event: AgentEvent): void {
    event.sessionId = this.scope.sessionId;
    event.branchId = this.scope.branchId;
    this.owner.onEvent(event);
  }
}
