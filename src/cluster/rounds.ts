import { setImmediate as nextPass } from "node:timers/promises";

/** Work that many ask for, and that is done for all of them together, one round at a time. */
export class Rounds<Result = void> {
  #last: Promise<unknown> = Promise.resolve();
  #next: Promise<Result> | undefined;
  #hasFailed = false;

  constructor(private readonly work: () => Promise<Result>) {}

  /** Settles with a round that begins after this call. A caller need not wait for it. */
  next(): Promise<Result> {
    if (this.#next) return this.#next;
    this.#next = this.#last.then(async () => {
      await nextPass();
      this.#next = undefined;
      this.#hasFailed = false;
      return this.work();
    });
    this.#last = this.#next.catch(() => (this.#hasFailed = true));
    return this.#next;
  }

  retryIfFailed(): void {
    if (this.#hasFailed) void this.next();
  }
}
