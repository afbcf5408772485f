/** Time as the engine and the executor see it, so that tests can replace it. */
export interface Clock {
  now(): number;
  /** Calls back after about `ms`, and returns a function that cancels. Past 24 days it is early. */
  after(ms: number, callback: () => void): () => void;
}

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(ms, LONGEST_TIMEOUT_MS));
    return () => clearTimeout(timer);
  },
};

/** One timer that serves many deadlines. Its owner checks what is really due when it rings. */
export class Alarm {
  #time = Infinity;
  #cancel: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  /** Costs nothing if the alarm is already set to ring by then. */
  ringBy(time: number): void {
    if (time >= this.#time) return;
    this.#cancel?.();
    this.#time = time;
    this.#cancel = this.clock.after(Math.max(0, time - this.clock.now()), () => {
      this.clear();
      this.ring();
    });
  }

  clear(): void {
    this.#cancel?.();
    this.#cancel = undefined;
    this.#time = Infinity;
  }
}
