/** The calls for one lease that wait to be made again. They go together, in their first order. */
import { setTimeout as sleep } from "node:timers/promises";

const RETRY_MS = 50;
/** A call that is still under way after this many pauses was not turned away with the others. */
const MAX_PAUSES = 20;

interface Waiter {
  ticket: number;
  resume(): void;
}

export class Retries {
  readonly #waiting = new Map<string, Waiter[]>();

  /** `isBusy` says whether calls for the lease are under way, which may yet come back. */
  constructor(private readonly isBusy: (lease: string) => boolean) {}

  has(lease: string): boolean {
    return this.#waiting.has(lease);
  }

  wait(lease: string, ticket: number): Promise<void> {
    if (!this.has(lease)) {
      this.#waiting.set(lease, []);
      void this.#resumeSoon(lease);
    }
    return new Promise((resume) => this.#waiting.get(lease)!.push({ ticket, resume }));
  }

  async #resumeSoon(lease: string): Promise<void> {
    let pauses = 0;
    do await sleep(RETRY_MS);
    while (this.isBusy(lease) && ++pauses < MAX_PAUSES);
    const waiters = this.#waiting.get(lease)!;
    this.#waiting.delete(lease);
    for (const waiter of waiters.sort((a, b) => a.ticket - b.ticket)) waiter.resume();
  }
}
