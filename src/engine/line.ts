/**
 * Work that waits its turn for something that is shared: an executor, or the store. It tells overload,
 * in which nothing gets through quickly, from a burst, and from many clients that each await an answer.
 */
import type { Clock } from "../protocol/clock.js";
import { Refusal } from "./refusal.js";

const QUICK_MS = 100;

/** Inputs are refused when this much is in hand, and nothing has got through quickly for this long. */
const CALM = { inHand: 1000, slowMs: 600 };
/** The same just after a refusal, so that a lasting overload does not fill the line again. */
const WARY = { inHand: 100, slowMs: QUICK_MS };
const WARY_FOR_MS = 1000;
/** A burst of more than this would not clear in a moment, so it is not waited out. */
const MAX_LENGTH = 10_000;

/** Made once, because a stack trace would be much of the cost of refusing. */
const OVERLOADED = new Refusal(
  "Overloaded",
  "The server has more inputs than it can handle. Send this again in a moment.",
);

export class Line {
  #length = 0;
  #leftAt = -Infinity;
  /** The last time that joining is known to have meant a short wait. */
  #quickAt = 0;
  #refusedAt = -Infinity;

  constructor(private readonly clock: Clock) {}

  get length(): number {
    return this.#length;
  }

  /** Returns the time, for `noteServed`. */
  join(): number {
    const now = this.clock.now();
    if (this.#length++ === 0 && now - this.#leftAt > QUICK_MS) this.#quickAt = now;
    return now;
  }

  /** Call it before `leave`, unless the work was given up. */
  noteServed(joinedAt: number): void {
    if (this.clock.now() - joinedAt <= QUICK_MS) this.#quickAt = Math.max(this.#quickAt, joinedAt);
  }

  leave(): void {
    this.#length--;
    this.#leftAt = this.clock.now();
  }

  /** `inHand` is how much unfinished work a new input would be added to. */
  requireRoom(inHand: number): void {
    if (inHand < WARY.inHand || this.#length === 0) return;
    const now = this.clock.now();
    const limits = now - this.#refusedAt <= WARY_FOR_MS ? WARY : CALM;
    const isBehind = inHand >= limits.inHand && now - this.#quickAt > limits.slowMs;
    if (!isBehind && this.#length < MAX_LENGTH) return;
    this.#refusedAt = now;
    throw OVERLOADED;
  }
}
