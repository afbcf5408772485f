import type { ScopeStart } from "../protocol/executor-messages.js";
import type { Outcome } from "../protocol/errors.js";
import { SeededRandom } from "./random.js";

/**
 * One handler call, with everything that must come out the same when it runs again.
 * Background work goes on in the last scope after its handler has ended.
 */
export class Scope {
  readonly tag: string;
  now: number;
  /** Set when the handler settles, and reported once the microtasks have drained. */
  outcome: Outcome | undefined;
  ended = false;
  endsTimers = false;
  /** The keys of its calls that were cancelled. */
  readonly cancelled: string[] = [];
  outputBytes = 0;
  logLines = 0;

  readonly #seed: string;
  #random: SeededRandom | undefined;
  #occurrences: Map<string, number> | undefined;

  constructor({ tag, seed, now }: ScopeStart) {
    this.tag = tag;
    this.now = now;
    this.#seed = seed;
  }

  get random(): SeededRandom {
    return (this.#random ??= new SeededRandom(this.#seed));
  }

  /** The key of the next wait with this name. Waits of other names do not shift it. */
  nextKey(name: string): string {
    this.#occurrences ??= new Map();
    const occurrence = this.#occurrences.get(name) ?? 0;
    this.#occurrences.set(name, occurrence + 1);
    return `${name}:${occurrence}`;
  }
}
