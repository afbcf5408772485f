import type { ScopeStart } from "../protocol/executor-messages.js";
import type { Outcome } from "../protocol/errors.js";
import { flat } from "../protocol/flat.js";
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
  #random: Map<string, SeededRandom> | undefined;
  #occurrences: Map<string, number> | undefined;

  constructor({ tag, seed, now }: ScopeStart) {
    this.tag = tag;
    this.now = now;
    this.#seed = seed;
  }

  /**
   * Each source has a sequence of its own. A library that draws from one, for a read that only the
   * replay makes, then leaves the others as they were.
   */
  random(source: "fraction" | "uuid" | "bytes"): SeededRandom {
    this.#random ??= new Map();
    let random = this.#random.get(source);
    if (!random) this.#random.set(source, (random = new SeededRandom(`${source} ${this.#seed}`)));
    return random;
  }

  /** The key of the next wait with this name. Waits of other names do not shift it. */
  nextKey(name: string): string {
    const key = this.peekKey(name);
    this.#occurrences ??= new Map();
    this.#occurrences.set(name, (this.#occurrences.get(name) ?? 0) + 1);
    return key;
  }

  peekKey(name: string): string {
    return flat(name, ":", this.#occurrences?.get(name) ?? 0);
  }
}
