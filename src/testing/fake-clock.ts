import type { Clock } from "../protocol/clock.js";

interface Timer {
  at: number;
  callback: () => void;
}

/** Time that moves only when it is told to. */
export class FakeClock {
  /** Earliest first, and in the order they were set. */
  #timers: (Timer & { owner: Clock })[] = [];

  constructor(public now: number) {}

  /** A `Clock` whose timers can be told from the others'. */
  view(): Clock {
    const owner: Clock = {
      now: () => this.now,
      after: (ms, callback) => {
        const timer = { at: this.now + ms, callback, owner };
        const before = this.#timers.findLastIndex(({ at }) => at <= timer.at);
        this.#timers.splice(before + 1, 0, timer);
        return () => (this.#timers = this.#timers.filter((other) => other !== timer));
      },
    };
    return owner;
  }

  nextTime(owner?: Clock): number {
    return this.#timers.find((timer) => !owner || timer.owner === owner)?.at ?? Infinity;
  }

  /** Moves to the next timer and fires it, if it is due by `limit`. */
  fireNext(limit: number): boolean {
    if (this.nextTime() > limit) return false;
    const { at, callback } = this.#timers.shift()!;
    this.now = Math.max(this.now, at);
    callback();
    return true;
  }

  cancelAll(owner: Clock): void {
    this.#timers = this.#timers.filter((timer) => timer.owner !== owner);
  }
}
