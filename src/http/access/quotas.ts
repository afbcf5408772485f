/** Keeps one user from taking the whole server. Operators count only towards the server's totals. */
import type { Principal } from "../../engine/principal.js";
import { HttpError } from "../problem.js";
import { affordableConnections } from "./connections.js";

/** How many seconds' worth of requests may come at once. */
const BURST_SECONDS = 5;
/** This much of each body is not counted, so that ordinary inputs never wait behind uploads. */
export const SMALL_BODY_BYTES = 16 * 1024;

export interface ServerLimits {
  /** Requests and WebSocket frames a second, for each user. */
  requestsPerSecond: number;
  streamsPerUser: number;
  /** Live streams in all. */
  streams: number;
  /** Sockets of any kind. */
  connections: number;
  /** Of bodies and frames that are being received or handled. */
  incomingBytesPerUser: number;
  incomingBytes: number;
  /** Of large answers that their clients have yet to read. Signed links count as one user. */
  outgoingBytesPerUser: number;
  outgoingBytes: number;
}

const CONNECTIONS = affordableConnections(60_000);

export const DEFAULT_SERVER_LIMITS: ServerLimits = {
  requestsPerSecond: 500,
  streamsPerUser: 2000,
  // Some connections are left for requests.
  streams: Math.floor((CONNECTIONS * 5) / 6),
  connections: CONNECTIONS,
  incomingBytesPerUser: 64 * 2 ** 20,
  incomingBytes: 128 * 2 ** 20,
  outgoingBytesPerUser: 256 * 2 ** 20,
  outgoingBytes: 512 * 2 ** 20,
};

/** Sets how much its holder has. It throws, and changes nothing, if there is no room for more. */
export type Hold = (amount: number) => void;

export class Quotas {
  /** When each user's requests so far would end, had they come at the allowed rate. */
  #busyUntil = new Map<string, number>();
  #sweepAt = 0;
  readonly #streams: Pool;
  readonly #incoming: Pool;
  readonly #outgoing: Pool;

  constructor(readonly limits: ServerLimits) {
    const { streams, streamsPerUser, incomingBytes, incomingBytesPerUser } = limits;
    this.#streams = new Pool({
      total: streams,
      perUser: streamsPerUser,
      whenFull: `The server has ${streams} live streams open. Try again later.`,
      code: "TooManyStreams",
      whenUsedUp: `A user may have ${streamsPerUser} live streams. Close some.`,
    });
    this.#incoming = new Pool({
      total: incomingBytes,
      perUser: incomingBytesPerUser,
      whenFull: "The server is receiving too much at once. Send this again shortly.",
      code: "TooMuchAtOnce",
      whenUsedUp: `A user may be sending ${incomingBytesPerUser} bytes at once. Send this again after the rest.`,
    });
    this.#outgoing = new Pool({
      total: limits.outgoingBytes,
      perUser: limits.outgoingBytesPerUser,
      whenFull: "The server is sending too much at once. Ask again shortly.",
      code: "TooMuchAtOnce",
      whenUsedUp: `A user may have ${limits.outgoingBytesPerUser} bytes of answers unread. Read them first.`,
    });
  }

  countRequest({ caller, isOperator }: Principal): void {
    if (isOperator) return;
    const now = performance.now();
    if (now > this.#sweepAt) {
      this.#busyUntil = new Map([...this.#busyUntil].filter(([, until]) => until > now));
      this.#sweepAt = now + BURST_SECONDS * 1000;
    }
    const { requestsPerSecond } = this.limits;
    const until = Math.max(now, this.#busyUntil.get(caller.id) ?? 0) + 1000 / requestsPerSecond;
    if (until - now > BURST_SECONDS * 1000) {
      const message = `A user may send ${requestsPerSecond} requests a second. Slow down, and send it again.`;
      throw new HttpError(429, "RateLimited", message);
    }
    this.#busyUntil.set(caller.id, until);
  }

  /** Counts a stream until the returned function is called. */
  takeStream(principal: Principal): () => void {
    return this.#streams.take(principal, 1);
  }

  takeOutgoingBytes(principal: Principal, bytes: number): () => void {
    return this.#outgoing.take(principal, bytes);
  }

  holdIncomingBytes(principal: Principal): Hold {
    const hold = this.#incoming.holdFor(principal);
    return (bytes) => hold(Math.max(0, bytes - SMALL_BODY_BYTES));
  }
}

interface PoolRules {
  total: number;
  perUser: number;
  whenFull: string;
  /** The refusal for a user who has had their share. */
  code: string;
  whenUsedUp: string;
}

class Pool {
  #used = 0;
  readonly #usedBy = new Map<string, number>();

  constructor(private readonly rules: PoolRules) {}

  /** Returns a function that gives it back. */
  take(principal: Principal, amount: number): () => void {
    const hold = this.holdFor(principal);
    hold(amount);
    return () => hold(0);
  }

  holdFor(principal: Principal): Hold {
    let held = 0;
    return (amount) => {
      if (amount !== held) this.#change(principal, amount - held);
      held = amount;
    };
  }

  #change({ caller, isOperator }: Principal, change: number): void {
    const { total, perUser, whenFull, code, whenUsedUp } = this.rules;
    const own = (this.#usedBy.get(caller.id) ?? 0) + change;
    if (change > 0) {
      if (!isOperator && own > perUser) throw new HttpError(429, code, whenUsedUp);
      if (this.#used + change > total) throw new HttpError(503, "Unavailable", whenFull);
    }
    this.#used += change;
    if (own > 0) this.#usedBy.set(caller.id, own);
    else this.#usedBy.delete(caller.id);
  }
}
