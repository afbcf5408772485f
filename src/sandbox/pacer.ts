import { performance } from "node:perf_hooks";
import { setImmediate as otherWork } from "node:timers/promises";

const SLICE_MS = 4;

/**
 * Synchronous file calls are several times faster than the others. This cuts a long run of them into
 * slices, between which the server does its other work.
 */
export class Pacer {
  #sliceEnd = performance.now() + SLICE_MS;

  constructor(private readonly signal: AbortSignal) {}

  get isDue(): boolean {
    return performance.now() > this.#sliceEnd;
  }

  /** Throws if the work is no longer wanted. */
  async pause(): Promise<void> {
    await otherWork();
    this.signal.throwIfAborted();
    this.#sliceEnd = performance.now() + SLICE_MS;
  }
}
