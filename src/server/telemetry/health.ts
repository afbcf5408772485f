/** Finds out whether the store can commit, by committing. */
import { describeError } from "../../protocol/errors.js";
import type { Store } from "../../store/store.js";
import type { Log } from "../options.js";

/** Anyone may ask, so an answer is reused for this long. */
const FRESH_MS = 1000;

export class Health {
  #answer = Promise.resolve(true);
  #staleAt = 0;

  constructor(
    private readonly store: Store,
    private readonly log: Log,
  ) {}

  canCommit(): Promise<boolean> {
    if (performance.now() >= this.#staleAt) this.#answer = this.#probe();
    return this.#answer;
  }

  async #probe(): Promise<boolean> {
    this.#staleAt = Infinity;
    try {
      // SQLite skips a write that changes nothing.
      await this.store.updateValue({ name: "health" }, () => String(Date.now()));
      return true;
    } catch (error) {
      const text = `The store cannot commit: ${describeError(error).message}`;
      this.log({ level: "error", text });
      return false;
    } finally {
      this.#staleAt = performance.now() + FRESH_MS;
    }
  }
}
