/** Stands in for every model provider, with the replies that the test has scripted. */
import type {
  EmbeddingModelV4,
  LanguageModelV4,
  LanguageModelV4CallOptions,
} from "@ai-sdk/provider";
import { retryDelay } from "../../effects/models/failures.js";
import type { ModelProviders } from "../../effects/models/providers.js";
import { describeError, namedError } from "../../protocol/errors.js";
import type { StreamPart } from "../../protocol/models.js";
import { type LocalAgent, callInHand } from "../local-executor.js";
import type { World } from "../world.js";
import { type Playback, failureOf, partsOf, toResult, toStream } from "./playback.js";
import { describeCall, historyProblem } from "./prompt.js";
import { type ModelCall, type ModelScript, ModelScriptError } from "./script.js";

type Take = Pick<Playback, "reply" | "number">;

/** Declares each scripted alias, under a name that no other alias has. */
export function declareModels(agents: LocalAgent[], aliases: string[]): void {
  const declared = agents.flatMap(({ bundle }) => Object.entries(bundle.manifest.models));
  for (const { models } of agents.map(({ bundle }) => bundle.manifest)) {
    for (const alias of aliases) {
      const isShared = declared.some(([other, name]) => other !== alias && name === models[alias]);
      if (isShared || !Object.hasOwn(models, alias)) models[alias] = `openai-compatible/${alias}`;
    }
  }
}

export class ScriptedModels implements ModelProviders {
  readonly calls: ModelCall[] = [];

  /** When the server will try failed calls again. */
  #retryTimes: number[] = [];
  #fault: ModelScriptError | undefined;
  /** The replies that each call of the agent's has had, which it gets again after a crash. */
  readonly #takes = new Map<string, Promise<Take>[]>();
  /** How often each has been tried since the server last started. */
  readonly #attempts = new Map<string, number>();

  constructor(
    private readonly agents: LocalAgent[],
    private readonly scripts: Record<string, ModelScript>,
    private readonly world: () => World,
  ) {}

  onServerStart(): void {
    this.#attempts.clear();
    this.#retryTimes = [];
  }

  /** `Infinity` if no retry is coming. */
  get msToNextRetry(): number {
    const { now } = this.world().time;
    return Math.min(...this.#retryTimes.filter((time) => time > now)) - now;
  }

  /** The agent may catch the error that it was given, so the test gets one of its own. */
  throwIfFaulted(): void {
    const fault = this.#fault;
    this.#fault = undefined;
    if (fault) throw fault;
  }

  async language(name: string): Promise<LanguageModelV4> {
    const alias = this.#aliasOf(name);
    const play = async (options: LanguageModelV4CallOptions): Promise<AsyncGenerator<StreamPart>> =>
      partsOf(await this.#begin(describeCall(alias, options), options.abortSignal));
    return {
      specificationVersion: "v4",
      provider: "scripted",
      modelId: alias,
      supportedUrls: {},
      doGenerate: async (options) => toResult(await play(options)),
      doStream: async (options) => ({ stream: toStream(await play(options)) }),
    };
  }

  async embedding(name: string): Promise<EmbeddingModelV4> {
    const alias = this.#aliasOf(name);
    return {
      specificationVersion: "v4",
      provider: "scripted",
      modelId: alias,
      maxEmbeddingsPerCall: undefined,
      supportsParallelCalls: false,
      doEmbed: async ({ values, abortSignal }) => {
        const call = { ...describeCall(alias, { prompt: [] }), values };
        const { reply, pause, failIfScripted } = await this.#begin(call, abortSignal);
        await pause();
        failIfScripted();
        if (reply.embeddings?.length !== values.length) {
          this.#fail(alias, `was given ${values.length} values, and needs as many { embeddings }.`);
        }
        return { embeddings: reply.embeddings, warnings: [] };
      },
    };
  }

  async #begin(call: ModelCall, signal: AbortSignal | undefined): Promise<Playback> {
    const key = JSON.stringify([callInHand.getStore(), call]);
    const attempt = (this.#attempts.get(key) ?? 0) + 1;
    this.#attempts.set(key, attempt);
    const takes = this.#takes.getOrInsert(key, []);
    const { reply, number } = await (takes[attempt - 1] ??= this.#take(call));

    const failIfScripted = (): void => {
      const failure = failureOf(reply);
      if (!failure) return;
      const { now } = this.world().time;
      const delay = retryDelay(failure, attempt, now);
      if (delay !== undefined) this.#retryTimes.push(now + delay);
      throw failure;
    };
    const pause = (): Promise<void> => this.#wait(reply.delayMs, signal);
    if (reply.error) await pause().then(failIfScripted);
    return { reply, number, pause, failIfScripted };
  }

  async #take(call: ModelCall): Promise<Take> {
    const { alias, messages, tools, values } = call;
    const number = this.calls.push(call);
    const problem = values ? undefined : historyProblem(messages);
    if (problem) this.#fail(alias, `was sent a history that a provider would refuse: ${problem}.`);

    const given = await this.#nextReply(call);
    const reply = typeof given === "string" ? { text: given } : given;
    const offered = tools.map(({ name }) => name);
    const stranger = reply.toolCalls?.find(({ name }) => !offered.includes(name));
    if (stranger) {
      const list = offered.join(", ") || "none";
      this.#fail(alias, `is scripted to call "${stranger.name}". The tools on offer: ${list}.`);
    }
    return { reply, number };
  }

  async #nextReply(call: ModelCall): Promise<string | Take["reply"]> {
    const { alias } = call;
    if (!Object.hasOwn(this.scripts, alias)) {
      this.#fail(alias, `has no script. Give testAgent one: models: { ${alias}: ["Hello."] }`);
    }
    const script = this.scripts[alias]!;
    const count = this.calls.filter((other) => other.alias === alias).length;
    const release = this.world().holdFor();
    let reply;
    try {
      reply = typeof script === "function" ? await script(call) : script[count - 1];
    } catch (error) {
      this.#fail(alias, `has a script that threw: ${describeError(error).message}`, error);
    } finally {
      release();
    }
    const about = JSON.stringify(call.values ?? call.text).slice(0, 200);
    return reply ?? this.#fail(alias, `has no reply in its script for call ${count}, on ${about}.`);
  }

  async #wait(ms: number | undefined, signal: AbortSignal | undefined): Promise<void> {
    if (ms && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const cancel = this.world().agentClock.after(ms, resolve);
        signal?.addEventListener("abort", () => resolve(cancel()), { once: true });
      });
    }
    signal?.throwIfAborted();
  }

  #aliasOf(name: string): string {
    const declared = this.agents.flatMap(({ bundle }) => Object.entries(bundle.manifest.models));
    return declared.find((model) => model[1] === name)![0];
  }

  #fail(alias: string, what: string, cause?: unknown): never {
    const message = `The model "${alias}" ${what}`;
    this.#fault ??= new ModelScriptError(message, { cause });
    throw namedError("ModelError", message);
  }
}
