/** Keeps one user from taking the whole server. Operators are not counted. */
import type { Principal } from "../../engine/principal.js";
import { HttpError } from "../problem.js";

/** How many seconds' worth of requests may come at once. */
const BURST_SECONDS = 5;

export interface ServerLimits {
  /** Requests and WebSocket frames a second, for each user. */
  requestsPerSecond: number;
  streamsPerUser: number;
  /** Live streams in all. */
  streams: number;
}

export const DEFAULT_SERVER_LIMITS: ServerLimits = {
  requestsPerSecond: 500,
  streamsPerUser: 2000,
  streams: 50_000,
};

export class Quotas {
  /** When each user's requests so far would end, had they come at the allowed rate. */
  #busyUntil = new Map<string, number>();
  #sweepAt = 0;
  readonly #streams = new Map<string, number>();
  #streamCount = 0;

  constructor(private readonly limits: ServerLimits) {}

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

  requireRoomForStream({ caller, isOperator }: Principal): void {
    const { streams, streamsPerUser } = this.limits;
    if (this.#streamCount >= streams) {
      throw new HttpError(
        503,
        "Unavailable",
        `The server has ${streams} live streams open. Try again later.`,
      );
    }
    if (!isOperator && (this.#streams.get(caller.id) ?? 0) >= streamsPerUser) {
      throw new HttpError(
        429,
        "TooManyStreams",
        `A user may have ${streamsPerUser} live streams. Close some.`,
      );
    }
  }

  countStream({ caller }: Principal, change: 1 | -1): void {
    const count = (this.#streams.get(caller.id) ?? 0) + change;
    if (count > 0) this.#streams.set(caller.id, count);
    else this.#streams.delete(caller.id);
    this.#streamCount += change;
  }
}
