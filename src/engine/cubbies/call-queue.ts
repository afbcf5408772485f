/** Runs calls one after another, in the order they were made. */
export class CallQueue {
  #last: Promise<unknown> | undefined;

  constructor(private readonly onIdle?: () => void) {}

  add<Result>(start: () => Promise<Result>): Promise<Result> {
    const running = this.#last ? this.#last.then(start, start) : start();
    this.#last = running;
    const release = (): void => {
      if (this.#last !== running) return;
      this.#last = undefined;
      this.onIdle?.();
    };
    running.then(release, release);
    return running;
  }
}
