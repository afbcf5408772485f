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

/** No provider takes more in one request. */
const MAX_EMBEDDINGS_PER_CALL = 2048;

export class Gateway {
  constructor(
    private readonly effects: Effects,
    readonly note: (alias: string, call: Metered) => void,
  ) {}

  async generate(alias: string, options: ModelOptions): Promise<GenerateResult> {
    const call = { kind: "model.generate", alias, options } as const;
    const result = await this.effects.call<GenerateResult>(call);
    this.note(alias, result);
    return result;
  }

  /** Each request to the provider is an effect of its own, so a crash repeats at most one. */
  async embed(alias: string, all: readonly string[]): Promise<number[][]> {
    const embeddings: number[][] = [];
    while (embeddings.length < all.length) {
      const values = all.slice(embeddings.length, embeddings.length + MAX_EMBEDDINGS_PER_CALL);
      const result = await this.effects.call<EmbedResult>({ kind: "model.embed", alias, values });
      this.note(alias, result);
      embeddings.push(...result.embeddings);
    }
    return embeddings;
  }

  /** Resolves once the model has begun to answer. */
  async stream(alias: string, options: ModelOptions): Promise<ModelStream> {
    const first = await this.effects.call<StreamBatch>({ kind: "model.stream", alias, options });
    return new ModelStream(this.effects, first, (metered) => this.note(alias, metered));
  }
}

export class ModelStream {
  #batch: StreamBatch;
  #isClosed = false;

  constructor(
    private readonly effects: Effects,
    first: StreamBatch,
    private readonly onEnd: (metered: Metered) => void,
  ) {
    this.#batch = first;
  }

  /** Known once the last part has been read. */
  get metered(): Metered | undefined {
    return this.#batch.metered;
  }

  /** Leaving the iteration early ends the call. */
  async *parts(): AsyncGenerator<StreamPart, void> {
    try {
      while (!this.#batch.metered) {
        yield* this.#batch.parts;
        this.#batch = await this.effects.call({ kind: "model.read", stream: this.#batch.stream });
      }
      this.onEnd(this.#batch.metered);
      yield* this.#batch.parts;
    } finally {
      this.close();
    }
  }

  /** Ends the call, even while a read is waiting. */
  close(): void {
    if (this.metered || this.#isClosed) return;
    this.#isClosed = true;
    this.effects.send({ kind: "model.close", stream: this.#batch.stream });
  }
}
