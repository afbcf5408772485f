import type { InboundEvent } from "../sdk/events.js";

type Next = IteratorResult<InboundEvent, undefined>;

const DONE: Next = { done: true, value: undefined };

/** Feeds a custom `run()`. A turn lasts from one event until the loop asks for the next. */
export class InputLoop {
  /** Whether `run()` has asked for an event at all. */
  used = false;
  #running: Promise<void> | undefined;
  #closing = false;
  #waiters: ((next: Next) => void)[] = [];
  #undelivered: InboundEvent | undefined;
  #turn: { resolve(): void; reject(error: unknown): void } | undefined;

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Settles when `run` first asks for an event, or ends. */
  start(run: () => Promise<void>, onEnd: (error?: unknown) => void): Promise<void> {
    const started = this.#nextPause();
    const end = (error?: unknown): void => {
      this.#running = undefined;
      if (!this.#closing) onEnd(error);
    };
    this.#running = Promise.try(run).then(
      () => {
        end();
        this.#turn?.resolve();
      },
      (error: unknown) => {
        end(error);
        if (!this.#turn) throw error;
        this.#turn.reject(error);
      },
    );
    return started;
  }

  /** Settles when the loop has dealt with the event. */
  push(event: InboundEvent): Promise<void> {
    const handled = this.#nextPause();
    const waiter = this.#waiters.shift();
    if (waiter) waiter({ done: false, value: event });
    else this.#undelivered = event;
    return handled;
  }

  /** Ends the iteration, so that code after the loop runs before the instance sleeps. */
  async close(): Promise<void> {
    this.#closing = true;
    for (const waiter of this.#waiters.splice(0)) waiter(DONE);
    await this.#running;
  }

  iterator(): AsyncIterableIterator<InboundEvent> {
    const iterator = { next: () => this.#next(), [Symbol.asyncIterator]: () => iterator };
    return iterator;
  }

  async #next(): Promise<Next> {
    if (this.#closing) return DONE;
    this.used = true;
    const value = this.#undelivered;
    this.#undelivered = undefined;
    if (value) return { done: false, value };
    this.#turn?.resolve();
    this.#turn = undefined;
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  #nextPause(): Promise<void> {
    return new Promise((resolve, reject) => (this.#turn = { resolve, reject }));
  }
}
