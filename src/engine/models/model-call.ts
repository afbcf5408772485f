/** Calls the model behind an alias: for a whole reply, a stream, or embeddings. */
import type {
  LanguageModelV4CallOptions as CallOptions,
  LanguageModelV4Content,
  LanguageModelV4Usage,
} from "@ai-sdk/provider";
import { CutStreamError, toModelError } from "../../effects/models/failures.js";
import type { ModelProviders } from "../../effects/models/providers.js";
import type {
  EmbedResult,
  GenerateResult,
  Metered,
  ModelOptions,
  StreamPart,
} from "../../protocol/models.js";
import type { Performance } from "../door/performance.js";
import { withFiles } from "./attachments.js";
import type { Wish } from "./budgets.js";
import { type Attempt, MeteredCall, type Request } from "./metered-call.js";
import { tokensOf, tokensOfText } from "./tokens.js";

/** The most that a level of `reasoning` adds, on the models that take it as a number of tokens. */
const MAX_THINKING_TOKENS = 64_000;

export interface StreamConsumer {
  onPart(part: StreamPart): void;
  /** The stream broke. Returns whether its parts can be taken back, so that it may start over. */
  retract(): boolean;
}

export class ModelCaller {
  readonly #model: string;
  readonly #providers: ModelProviders;

  constructor(
    private readonly performance: Performance,
    alias: string,
    private readonly signal = performance.signal,
  ) {
    const { branch, deployment } = performance.instance;
    const { models } = deployment.manifest;
    if (!Object.hasOwn(models, alias)) {
      const known = Object.keys(models).join(", ") || "none";
      throw new TypeError(`There is no model "${alias}". dormer.config.ts declares: ${known}.`);
    }
    this.#model = models[alias]!;
    this.#providers = branch.services.providers;
  }

  async generate(given: ModelOptions): Promise<GenerateResult> {
    const model = await this.#explained(this.#providers.language(this.#model));
    const options = await this.#prepare(given);
    const send = async (attempt: Attempt): Promise<GenerateResult["result"]> => {
      const { content, finishReason, usage, providerMetadata, warnings } = await model.doGenerate({
        ...options,
        maxOutputTokens: attempt.maxOutputTokens,
      });
      attempt.counts.outputTokens = tokensOf(content);
      noteUsage(attempt, usage);
      return { content: content.map(withBase64), finishReason, usage, providerMetadata, warnings };
    };
    const { value, ...metered } = await this.#make({ wish: wishOf(options, this.#model), send });
    return { result: value, ...metered };
  }

  async stream(given: ModelOptions, consumer: StreamConsumer): Promise<Metered> {
    const model = await this.#explained(this.#providers.language(this.#model));
    const options = await this.#prepare(given);
    const send = async (attempt: Attempt): Promise<void> => {
      const { maxOutputTokens } = attempt;
      const { stream } = await model.doStream({ ...options, maxOutputTokens });
      await this.#pass(stream, consumer, attempt).catch((error: unknown) => {
        throw new CutStreamError(error);
      });
    };
    const retract = (): boolean => consumer.retract();
    const { usage } = await this.#make({ wish: wishOf(options, this.#model), send, retract });
    return { model: this.#model, usage };
  }

  /** Embeds as many of the values as the provider takes in one request. */
  async embed(all: string[]): Promise<EmbedResult> {
    const model = await this.#explained(this.#providers.embedding(this.#model));
    const values = all.slice(0, (await model.maxEmbeddingsPerCall) ?? Infinity);
    const send = async (attempt: Attempt): Promise<number[][]> => {
      const { embeddings, usage } = await model.doEmbed({ values, abortSignal: this.signal });
      if (usage?.tokens) {
        attempt.counts = { inputTokens: usage.tokens, outputTokens: 0, estimated: false };
      }
      if (embeddings.length === values.length) return embeddings;
      throw new Error(`it gave ${embeddings.length} embeddings for ${values.length} values`);
    };
    const wish = { inputTokens: tokensOf(values), maxOutputTokens: 0 };
    const { value, ...metered } = await this.#make({ wish, send });
    return { embeddings: value, ...metered };
  }

  async #pass(
    stream: ReadableStream<StreamPart>,
    consumer: StreamConsumer,
    attempt: Attempt,
  ): Promise<void> {
    for await (const part of stream) {
      this.signal.throwIfAborted();
      if (part.type === "error") throw part.error;
      if (isMadeUpFinish(part)) break;
      if (part.type === "ping") continue;
      noteEarlyUsage(attempt, part);
      if ("delta" in part) attempt.counts.outputTokens += tokensOfText(part.delta);
      consumer.onPart(withBase64(part));
      if (part.type === "finish") return noteUsage(attempt, part.usage);
    }
    throw new Error("it ended before the model had finished");
  }

  async #prepare(given: ModelOptions): Promise<CallOptions> {
    const prompt = await withFiles(given.prompt, this.performance.instance.branch.files);
    // Each prompt carries its whole history, so OpenAI has no need to keep the conversation.
    const openai = { store: false, ...given.providerOptions?.openai };
    const providerOptions = { ...given.providerOptions, openai };
    return { ...given, prompt, providerOptions, abortSignal: this.signal };
  }

  #make<Value>(request: Request<Value>): Promise<Metered & { value: Value }> {
    const call = new MeteredCall(this.performance, this.#model, this.signal);
    return this.#explained(call.make(request));
  }

  async #explained<Value>(work: Promise<Value>): Promise<Value> {
    try {
      return await work;
    } catch (error) {
      throw toModelError(error, this.#model, this.#providers.keys?.() ?? []);
    }
  }
}

function wishOf(options: CallOptions, model: string): Wish {
  const { prompt, tools, responseFormat, maxOutputTokens } = options;
  return {
    inputTokens: tokensOf([prompt, tools, responseFormat]),
    maxOutputTokens,
    thinkingTokens: model.startsWith("anthropic/") ? addedThinking(options) : 0,
  };
}

/** Anthropic's provider adds its allowance for thinking to `maxOutputTokens`. */
function addedThinking({ providerOptions, reasoning = "none" }: CallOptions): number {
  const thinking = providerOptions?.anthropic?.thinking as { budgetTokens?: number } | undefined;
  if (thinking) return Math.max(0, Number(thinking.budgetTokens) || 0);
  return reasoning === "none" || reasoning === "provider-default" ? 0 : MAX_THINKING_TOKENS;
}

/** Some servers report nothing, or zeros. The guess then stands. */
function noteUsage(attempt: Attempt, { inputTokens, outputTokens }: LanguageModelV4Usage): void {
  if (!inputTokens.total) return;
  attempt.counts = {
    inputTokens: inputTokens.total,
    cachedInputTokens: inputTokens.cacheRead,
    outputTokens: outputTokens.total ?? 0,
    estimated: false,
  };
}

/** Anthropic counts the input as a stream starts, which beats a guess if the stream is cut. */
function noteEarlyUsage({ counts }: Attempt, part: StreamPart): void {
  if (part.type !== "custom" || part.kind !== "anthropic.message_start") return;
  const usage = (part.providerMetadata?.anthropic?.usage ?? {}) as Record<string, unknown>;
  const count = (name: string): number => Number(usage[name]) || 0;
  const cached = count("cache_read_input_tokens");
  const total = count("input_tokens") + count("cache_creation_input_tokens") + cached;
  if (total > 0) Object.assign(counts, { inputTokens: total, cachedInputTokens: cached });
}

/** A provider's parser makes up a finish, with no reason, when the connection just ends. */
function isMadeUpFinish(part: StreamPart): boolean {
  if (part.type !== "finish") return false;
  const { raw, unified } = part.finishReason;
  if (unified === "interrupted") return true;
  return raw === undefined && (unified === "other" || unified === "error");
}

function withBase64<Part extends StreamPart | LanguageModelV4Content>(part: Part): Part {
  if (part.type !== "file" && part.type !== "reasoning-file") return part;
  const file = part.data;
  if (file.type !== "data" || typeof file.data === "string") return part;
  return { ...part, data: { type: "data", data: file.data.toBase64() } };
}
