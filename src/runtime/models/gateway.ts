/** The runtime's side of model calls. It notes what each used, for `_modelCalls`. */
import type {
  EmbedResult,
  GenerateResult,
  Metered,
  ModelOptions,
  StreamBatch,
  StreamPart,
} from "../../protocol/models.js";
import type { Effects } from "../effects.js";

export class Gateway {
  constructor(
    private readonly effects: Effects,
    readonly note: (alias: string, call: Metered) => void,
  ) {}

  async generate(alias: string, options: ModelOptions): Promise<GenerateResult> {
    const result = await this.effects.call<GenerateResult>({
      kind: "model.generate",
      alias,
      options,
    });
    this.note(alias, result);
    return result;
  }

  async embed(alias: string, values: string[]): Promise<number[][]> {
    const result = await this.effects.call<EmbedResult>({ kind: "model.embed", alias, values });
    this.note(alias, result);
    return result.embeddings;
  }

  /** Resolves once the model has begun to answer. Leaving the iteration early ends the call. */
  async stream(alias: string, options: ModelOptions): Promise<AsyncGenerator<StreamPart, Metered>> {
    return this.#parts(alias, await this.effects.call({ kind: "model.stream", alias, options }));
  }

  async *#parts(alias: string, first: StreamBatch): AsyncGenerator<StreamPart, Metered> {
    const { stream } = first;
    let batch = first;
    try {
      for (;;) {
        if (batch.metered) this.note(alias, batch.metered);
        yield* batch.parts;
        if (batch.metered) return batch.metered;
        batch = await this.effects.call({ kind: "model.read", stream });
      }
    } finally {
      if (!batch.metered) this.effects.send({ kind: "model.close", stream });
    }
  }
}
