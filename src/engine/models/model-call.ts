/** One call to a model: reserved, made, tried again where that may help, and recorded. */
import type {
  LanguageModelV3 as LanguageModel,
  LanguageModelV3CallOptions,
  LanguageModelV3Usage,
} from "@ai-sdk/provider";
import {
  CutStreamError,
  retryDelay,
  toModelError,
  wasRejected,
} from "../../effects/models/failures.js";
import type { Clock } from "../../protocol/clock.js";
import type {
  EmbedResult,
  GenerateResult,
  Metered,
  ModelOptions,
  StreamPart,
} from "../../protocol/models.js";
import type { Spending, UsageRecord } from "../../protocol/usage.js";
import type { Branch } from "../branch.js";
import type { Performance } from "../door/performance.js";
import { withFiles } from "./attachments.js";
import type { Counts, Reservation, Wish } from "./metering.js";
import { tokensOf, tokensOfText } from "./tokens.js";

const MAX_ATTEMPTS = 4;

export interface StreamConsumer {
  onPart(part: StreamPart): void;
  /** The stream broke. Returns whether its parts so far can be taken back, so that it may start over. */
  retract(): boolean;
}

type Attempt<Value> = (
  maxOutputTokens: number | undefined,
) => Promise<{ value: Value; counts: Counts }>;

export class ModelCaller {
  readonly #model: string;
  readonly #branch: Branch;
  readonly #turnSpending: Spending;
  /** What the current attempt has produced, in case it ends without the provider's count. */
  #outputTokens = 0;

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
    this.#branch = branch;
    this.#turnSpending = performance.turn?.spending ?? { tokens: 0, cost: 0 };
  }

  async generate(given: ModelOptions): Promise<GenerateResult> {
    const { model, options, wish } = await this.#prepare(given);
    const { value, metered } = await this.#metered(wish, async (maxOutputTokens) => {
      const { content, finishReason, usage, providerMetadata, warnings } = await model.doGenerate({
        ...options,
        maxOutputTokens,
      });
      this.#outputTokens = tokensOf(content);
      const portable = content.map((part) => (part.type === "file" ? withBase64(part) : part));
      return {
        value: { content: portable, finishReason, usage, providerMetadata, warnings },
        counts: this.#countsOf(usage, wish),
      };
    });
    return { result: value, ...metered };
  }

  async stream(given: ModelOptions, consumer: StreamConsumer): Promise<Metered> {
    const { model, options, wish } = await this.#prepare(given);
    const attempt: Attempt<undefined> = async (maxOutputTokens) => {
      const { stream } = await model.doStream({ ...options, maxOutputTokens });
      try {
        for await (const part of stream) {
          this.signal.throwIfAborted();
          if (part.type === "error") throw part.error;
          // A provider's parser makes up a finish, with no reason, when the connection just ends.
          if (
            part.type === "finish" &&
            part.finishReason.raw === undefined &&
            part.finishReason.unified !== "stop" &&
            part.finishReason.unified !== "tool-calls"
          )
            break;
          if ("delta" in part) this.#outputTokens += tokensOfText(part.delta);
          consumer.onPart(part.type === "file" ? withBase64(part) : part);
          if (part.type === "finish")
            return { value: undefined, counts: this.#countsOf(part.usage, wish) };
        }
      } catch (error) {
        throw new CutStreamError(error);
      }
      throw new CutStreamError("it ended before the model had finished");
    };
    return (await this.#metered(wish, attempt, () => consumer.retract())).metered;
  }

  async embed(values: string[]): Promise<EmbedResult> {
    const model = await this.#found(this.#branch.services.providers.embedding(this.#model));
    const size = (await model.maxEmbeddingsPerCall) ?? Infinity;
    const embeddings: number[][] = [];
    let inputTokens = 0;
    for (let start = 0; start < values.length; start += size) {
      const batch = values.slice(start, start + size);
      const wish = { inputTokens: tokensOf(batch), maxOutputTokens: 0 };
      const { value, metered } = await this.#metered(wish, async () => {
        const { embeddings, usage } = await model.doEmbed({
          values: batch,
          abortSignal: this.signal,
        });
        return {
          value: embeddings,
          counts: {
            inputTokens: usage?.tokens || wish.inputTokens,
            outputTokens: 0,
            estimated: !usage?.tokens,
          },
        };
      });
      for (const embedding of value) embeddings.push(embedding);
      inputTokens += metered.usage.inputTokens;
    }
    return {
      embeddings,
      model: this.#model,
      usage: { inputTokens, outputTokens: 0, totalTokens: inputTokens },
    };
  }

  async #prepare(
    given: ModelOptions,
  ): Promise<{ model: LanguageModel; options: LanguageModelV3CallOptions; wish: Wish }> {
    const model = await this.#found(this.#branch.services.providers.language(this.#model));
    const prompt = await withFiles(given.prompt, this.#branch.files);
    const options = {
      ...given,
      prompt,
      providerOptions: withoutStoring(given),
      abortSignal: this.signal,
    };
    const inputTokens = tokensOf([prompt, given.tools, given.responseFormat]);
    return { model, options, wish: { inputTokens, maxOutputTokens: given.maxOutputTokens } };
  }

  #found<Model>(finding: Promise<Model>): Promise<Model> {
    return finding.catch((error: unknown) => {
      throw toModelError(error, this.#model);
    });
  }

  /** Attempts that the provider rejects cost nothing, so they share one record. */
  async #metered<Value>(
    wish: Wish,
    attempt: Attempt<Value>,
    retract = () => true,
  ): Promise<{ value: Value; metered: Metered }> {
    const { clock } = this.#branch.services;
    let reservation: Reservation | undefined;
    for (let count = 1; ; count++) {
      reservation ??= await this.#reserve(wish);
      this.#outputTokens = 0;
      try {
        const { value, counts } = await attempt(reservation.maxOutputTokens);
        return { value, metered: this.#settle(reservation, "completed", counts) };
      } catch (error) {
        const { aborted } = this.signal;
        const isFree = !aborted && wasRejected(error);
        const delay =
          aborted || count === MAX_ATTEMPTS ? undefined : retryDelay(error, count, clock.now());
        const goesOn = delay !== undefined && (isFree || retract());
        if (!isFree) {
          this.#settle(
            reservation,
            aborted ? "stopped" : "failed",
            this.#countsOf(undefined, wish),
          );
          reservation = undefined;
        }
        if (goesOn) await pause(clock, delay, this.signal);
        if (goesOn && !this.signal.aborted) continue;
        if (reservation)
          this.#settle(reservation, this.signal.aborted ? "stopped" : "failed", NOTHING);
        throw toModelError(error, this.#model);
      }
    }
  }

  /** Also commits what the turn has done so far, which the prompt is about to show. */
  async #reserve(wish: Wish): Promise<Reservation> {
    const { log, services, session, id: branchId } = this.#branch;
    const { instance, turn } = this.performance;
    this.signal.throwIfAborted();
    const origin = {
      time: services.clock.now(),
      agentId: instance.agentId,
      userId: session.userId,
      sessionId: session.id,
      branchId,
      runId: turn?.input.runId ?? null,
      model: this.#model,
    };
    // In this order, the reservation joins the log's commit instead of making one of its own.
    const [stored, reserved] = await Promise.allSettled([
      log.flushed(),
      services.metering.reserve(origin, wish, this.#turnSpending),
    ]);
    if (reserved.status === "rejected") throw reserved.reason;
    if (stored.status === "fulfilled" && !this.signal.aborted) return reserved.value;
    this.#settle(reserved.value, "stopped", NOTHING);
    throw stored.status === "rejected" ? stored.reason : this.signal.reason;
  }

  #settle(reservation: Reservation, status: UsageRecord["status"], counts: Counts): Metered {
    const { log, services, turn } = this.#branch;
    const { cost } = services.metering.settle(reservation, status, counts, this.#turnSpending);
    const { inputTokens, outputTokens } = counts;
    if (turn?.spending === this.#turnSpending)
      log.append(["usage", { inputTokens, outputTokens, cost }]);
    return {
      model: this.#model,
      usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens },
    };
  }

  #countsOf(usage: LanguageModelV3Usage | undefined, wish: Wish): Counts {
    const inputTokens = usage?.inputTokens.total;
    if (!inputTokens)
      return { inputTokens: wish.inputTokens, outputTokens: this.#outputTokens, estimated: true };
    const cachedInputTokens = usage.inputTokens.cacheRead;
    return {
      inputTokens,
      cachedInputTokens,
      outputTokens: usage.outputTokens.total ?? 0,
      estimated: false,
    };
  }
}

const NOTHING: Counts = { inputTokens: 0, outputTokens: 0, estimated: false };

/** Each prompt carries its whole history, so OpenAI has no need to keep the conversation. */
function withoutStoring({ providerOptions = {} }: ModelOptions): ModelOptions["providerOptions"] {
  return { ...providerOptions, openai: { store: false, ...providerOptions.openai } };
}

function withBase64<Part extends { data: string | Uint8Array }>(part: Part): Part {
  return typeof part.data === "string"
    ? part
    : { ...part, data: Buffer.from(part.data).toString("base64") };
}

function pause(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, resolve);
    signal.addEventListener("abort", () => resolve(cancel()), { once: true });
  });
}
