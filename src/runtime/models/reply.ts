/**
 * `ctx.reply`: calls the model, runs the tools that it asks for, and calls it again. It is plain code
 * over effects, so it resumes after a crash as any handler does.
 */
import { isRecord } from "../../protocol/json.js";
import {
  type Compaction,
  type Metered,
  type ReplyStepCall,
  type ReplyStepResult,
  STEER,
  totalUsage,
} from "../../protocol/models.js";
import type { Context } from "../../sdk/context.js";
import type { ReplyOptions, ReplyResult } from "../../sdk/models.js";
import type { ContextParts } from "../context.js";
import type { Invocation } from "../invocation.js";
import { ClientTools } from "./client-tools.js";
import type { OfferedTool } from "./offered-tool.js";
import { samplingOf, systemPrompt, toPrompt } from "./prompt.js";
import { offerMcpTools, offerOwnTool } from "./server-tools.js";
import { ToolRunner } from "./tool-runner.js";

const DEFAULT_MAX_STEPS = 20;
const DEFAULT_CONTEXT_TOKENS = 100_000;

export class Reply {
  readonly #invocation: Invocation;
  readonly #id: string;
  readonly #alias: string;
  readonly #client: ClientTools;
  readonly #runner: ToolRunner;
  readonly #calls: Metered[] = [];
  readonly #guidance: string[] = [];
  #guidanceCount = 0;

  constructor(
    private readonly parts: ContextParts,
    private readonly ctx: Context,
    private readonly options: ReplyOptions,
  ) {
    this.#invocation = parts.invocation;
    const { modelId, clientToolInput } = this.#invocation.runConfig;
    const { models } = parts.host;
    this.#id = this.#invocation.nextMessageId();
    this.#alias = aliasOf(modelId, models) ?? options.model ?? Object.keys(models)[0] ?? "llm";
    this.#client = new ClientTools(
      parts.effects,
      options.clientTools === false ? {} : clientToolInput,
    );
    this.#runner = new ToolRunner(parts.effects, this.#invocation, ctx);
  }

  async run(): Promise<ReplyResult> {
    const stopListening = this.parts.listeners.add(STEER, (_ctx, payload) => {
      if (isRecord(payload) && typeof payload.text === "string") this.#guidance.push(payload.text);
    });
    try {
      const { text, finishReason } = await this.#loop(await this.#ownTools());
      return { text, finishReason, usage: totalUsage(this.#calls) };
    } finally {
      stopListening();
      this.#addGuidance();
    }
  }

  async #loop(ownTools: OfferedTool[]): Promise<Omit<ReplyResult, "usage">> {
    const { maxSteps = DEFAULT_MAX_STEPS } = this.options;
    for (let step = 1, allowed = maxSteps; ; step++) {
      this.#addGuidance();
      // The agent's own come last, so that a client cannot take the name of one.
      const tools = new Map(
        [...this.#client.offered(), ...ownTools].map((tool) => [tool.definition.name, tool]),
      );
      const { text, toolCalls, finishReason } = await this.#callModel(step, [...tools.values()]);
      await Promise.all(toolCalls.map((call) => this.#runner.answer(call, tools.get(call.name))));

      if (this.#runner.wasOvertaken) return { text, finishReason: "cancelled" };
      if (toolCalls.length === 0 && this.#guidance.length === 0) return { text, finishReason };
      if (step < allowed || toolCalls.length === 0) continue;
      const answer = await this.ctx.requestContinuation({
        currentIteration: step,
        maxIterations: allowed,
      });
      if (!answer.approved) return { text, finishReason: "max-steps" };
      allowed = step + (answer.extensionAmount || maxSteps);
    }
  }

  async #ownTools(): Promise<OfferedTool[]> {
    const { effects, host } = this.parts;
    const { tools = {}, mcp = host.mcpServers } = this.options;
    const remote = await Promise.all(mcp.map((server) => offerMcpTools(effects, server)));
    const own = Object.entries(tools).map(([name, tool]) => offerOwnTool(name, tool, this.#client));
    return [...remote.flat(), ...(await Promise.all(own))];
  }

  async #callModel(step: number, tools: OfferedTool[]): Promise<ReplyStepResult> {
    const { system, messages } = this.options;
    const { skipTools, additionalSystemInstructions } = this.#invocation.runConfig;
    const hasTools = tools.length > 0;
    const unchecked = tools.filter(({ validate }) => !validate);
    const call: ReplyStepCall = {
      kind: "reply.step",
      alias: this.#alias,
      replyId: this.#id,
      step,
      preamble: [...systemPrompt(system, additionalSystemInstructions), ...this.#client.prompt()],
      messages: messages && toPrompt(messages),
      options: {
        ...this.#sampling(),
        tools: hasTools ? tools.map(({ definition }) => definition) : undefined,
        toolChoice: hasTools && skipTools ? { type: "none" } : undefined,
      },
      checkArguments: unchecked.map(({ definition }) => definition.name),
      compaction: this.#compaction(),
    };
    const result = await this.parts.effects.call<ReplyStepResult>(call);
    for (const metered of result.calls) this.parts.gateway.note(this.#alias, metered);
    this.#calls.push(...result.calls);
    return result;
  }

  /** The client's settings win, except that it cannot make a reply longer than the agent allows. */
  #sampling(): ReplyStepCall["options"] {
    const { chat } = this.#invocation.runConfig;
    const caps = [this.options.maxOutputTokens ?? Infinity, chat?.maxOutputTokens ?? Infinity];
    const cap = Math.min(...caps);
    const maxOutputTokens = cap === Infinity ? undefined : cap;
    return samplingOf({ ...this.options, ...chat, maxOutputTokens });
  }

  #compaction(): Compaction | undefined {
    const { compact = true } = this.options;
    if (compact === false) return undefined;
    const { maxTokens = DEFAULT_CONTEXT_TOKENS, model = this.#alias } =
      compact === true ? {} : compact;
    return { maxTokens, model };
  }

  /** Guidance enters the transcript as the user's, where the next model call finds it. */
  #addGuidance(): void {
    for (const text of this.#guidance.splice(0)) {
      this.parts.messages.addWhole(`${this.#id}-s${++this.#guidanceCount}`, "user", text);
    }
  }
}

/** A client names a model by its alias, as `provider/model`, or as the provider does. */
function aliasOf(modelId: string | undefined, models: Record<string, string>): string | undefined {
  if (!modelId) return undefined;
  const found = Object.entries(models).find(
    ([alias, name]) => modelId === alias || modelId === name || name.endsWith(`/${modelId}`),
  );
  return found?.[0];
}
