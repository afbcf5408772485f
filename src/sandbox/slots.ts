/** Bounds how many commands run at once. The others wait in order, and no user can take every slot. */
const IN_ALL = 32;
const PER_USER = 8;

interface Ticket {
  userId: string;
  start(): void;
}

export class Slots {
  readonly #running = new Set<Ticket>();
  readonly #waiting = new Set<Ticket>();

  /** If `signal` aborts before there is a slot, it rejects and `work` never runs. */
  async run<Result>(
    { userId, signal }: { userId: string; signal: AbortSignal },
    work: () => Promise<Result>,
  ): Promise<Result> {
    signal.throwIfAborted();
    const { promise: started, resolve } = Promise.withResolvers<void>();
    const start = (): void => resolve();
    const ticket = { userId, start };
    signal.addEventListener("abort", start);
    this.#waiting.add(ticket);
    this.#fill();
    try {
      await started;
      signal.throwIfAborted();
      return await work();
    } finally {
      signal.removeEventListener("abort", start);
      this.#waiting.delete(ticket);
      if (this.#running.delete(ticket)) this.#fill();
    }
  }

  #fill(): void {
    for (const ticket of this.#waiting) {
      if (this.#running.size === IN_ALL) return;
      const own = [...this.#running].filter(({ userId }) => userId === ticket.userId);
      if (own.length === PER_USER) continue;
      this.#waiting.delete(ticket);
      this.#running.add(ticket);
      ticket.start();
    }
  }
}
