/** A set of callbacks, none of which can keep the others from being called. */
export class Listeners<Args extends unknown[]> {
  readonly #callbacks = new Set<(...args: Args) => unknown>();

  /** Returns the way to remove it. */
  add(listener: (...args: Args) => unknown): () => void {
    // The wrapper lets one function be added twice and removed once.
    const callback = (...args: Args): unknown => listener(...args);
    this.#callbacks.add(callback);
    return () => void this.#callbacks.delete(callback);
  }

  /** Returns whether anyone was listening. */
  call(...args: Args): boolean {
    const callbacks = [...this.#callbacks];
    for (const callback of callbacks) {
      try {
        if (this.#callbacks.has(callback)) callback(...args);
      } catch (error) {
        console.error(error);
      }
    }
    return callbacks.length > 0;
  }
}
