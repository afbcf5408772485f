import { setImmediate as nextPass } from "node:timers/promises";
import { StoreUnavailableError } from "../store.js";

interface Call<Input, Output> {
  input: Input;
  resolve(output: Output): void;
  reject(error: unknown): void;
}

/**
 * Makes one statement of many calls: those of one pass of the event loop, and those that come while
 * the statement before is running. `run` gives an output for each input, in order.
 */
export class Batcher<Input, Output> {
  readonly #waiting: Call<Input, Output>[] = [];
  #draining: Promise<void> | undefined;

  constructor(
    private readonly run: (inputs: Input[]) => Promise<Output[]>,
    private readonly maxSize = 500,
  ) {}

  call(input: Input): Promise<Output> {
    this.#draining ??= this.#drain();
    return new Promise((resolve, reject) => this.#waiting.push({ input, resolve, reject }));
  }

  /** Resolves once no call is left. */
  async settled(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    do {
      await nextPass();
      await this.#answer(this.#waiting.splice(0, this.maxSize));
    } while (this.#waiting.length > 0);
    this.#draining = undefined;
  }

  async #answer(calls: Call<Input, Output>[]): Promise<void> {
    try {
      const outputs = await this.run(calls.map(({ input }) => input));
      calls.forEach((call, index) => call.resolve(outputs[index]!));
    } catch (error) {
      if (error instanceof StoreUnavailableError) {
        // The rest would each wait their turn to fail.
        for (const call of [...calls, ...this.#waiting.splice(0)]) call.reject(error);
      } else if (calls.length === 1) {
        calls[0]!.reject(error);
      } else {
        // One caller's bad value must not fail the others.
        for (const call of calls) await this.#answer([call]);
      }
    }
  }
}
