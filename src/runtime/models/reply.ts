/**
 * `ctx.reply`: calls the model, runs the tools that it asks for, and calls it again. It is plain code
 * over effects, so it resumes after a crash as any handler does.
 */
import type { PermissionOutcome } from "../../protocol/effects.js";
import { describeError } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import {
  type Metered,
  type ReplyStepCall,
  type ReplyStepResult,
  type RequestedToolCall,
  STEER,
  type ToolOutcome,
  totalUsage,
} from "../../protocol/models.js";
import type { Context } from "../../sdk/context.js";
import type { ReplyOptions, ReplyResult } from "../../sdk/models.js";
import type { ToolContext } from "../../sdk/tool.js";
import type { ContextParts } from "../context.js";
import type { Invocation } from "../invocation.js";
import { ClientTools } from "./client-tools.js";
import type { OfferedTool } from "./offered-tool.js";
import { samplingOf, systemPrompt, toPrompt } from "./prompt.js";
import { offerMcpTools, offerOwnTool } from "./server-tools.js";

const DEFAULT_MAX_STEPS = 20;
const DEFAULT_CONTEXT_TOKENS = 100_000;

export class Reply {
  readonly #invocation: Invocation;
  readonly #id: string;
  readonly #alias: string;
  readonly #client: ClientTools;
  readonly #calls: Metered[] = [];
  readonly #guidance: string[] = [];
  #guidanceCount = 0;
  #wasOvertaken = false;

  constructor(
    private readonly parts: ContextParts,
    private readonly ctx: Context,
    private readonly options: ReplyOptions,
  ) {
    this.#invocation = parts.invocation;
    const { modelId, clientToolInput } = this.#invocation.runConfig;
    const declared = Object.entries(parts.host.models);
    const chosen = declared.find(
      ([alias, name]) => modelId === alias || modelId === name || name.endsWith(`/${modelId}`),
    );
    this.#id = this.#invocation.nextMessageId();
    this.#alias = chosen?.[0] ?? options.model ?? declared[0]?.[0] ?? "llm";
    this.#client = new ClientTools(
      parts.effects,
      options.clientTools === false ? {} : clientToolInput,
    );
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
      await Promise.all(toolCalls.map((call) => this.#answer(call, tools.get(call.name))));

      if (this.#wasOvertaken) return { text, finishReason: "cancelled" };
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
    const { system, messages, compact = true, maxOutputTokens = Infinity } = this.options;
    const { chat = {}, skipTools, additionalSystemInstructions } = this.#invocation.runConfig;
    const most = Math.min(maxOutputTokens, chat.maxOutputTokens ?? Infinity);
    const compaction = {
      maxTokens: DEFAULT_CONTEXT_TOKENS,
      model: this.#alias,
      ...(compact === true ? {} : compact),
    };
    const call: ReplyStepCall = {
      kind: "reply.step",
      alias: this.#alias,
      replyId: this.#id,
      step,
      preamble: [...systemPrompt(system, additionalSystemInstructions), ...this.#client.prompt()],
      messages: messages && toPrompt(messages),
      options: {
        ...samplingOf({
          ...this.options,
          ...chat,
          maxOutputTokens: most === Infinity ? undefined : most,
        }),
        tools: tools.length > 0 ? tools.map(({ definition }) => definition) : undefined,
        toolChoice: skipTools && tools.length > 0 ? { type: "none" } : undefined,
      },
      checkArguments: tools
        .filter(({ validate }) => !validate)
        .map(({ definition }) => definition.name),
      compaction: compact === false ? undefined : compaction,
    };
    const result = await this.parts.effects.call<ReplyStepResult>(call);
    for (const metered of result.calls) this.parts.gateway.note(this.#alias, metered);
    this.#calls.push(...result.calls);
    return result;
  }

  async #answer(call: RequestedToolCall, tool: OfferedTool | undefined): Promise<void> {
    const send = (outcome: ToolOutcome): void =>
      this.parts.effects.send({ kind: "tool.result", callId: call.callId, ...outcome });
    try {
      send(await this.#runTool(call, tool));
    } catch (error) {
      // After a Stop, the end of the turn closes the call as cancelled.
      if (this.#invocation.stopped) throw error;
      send({ result: describeError(error).message, status: "error" });
    }
  }

  async #runTool(call: RequestedToolCall, tool: OfferedTool | undefined): Promise<ToolOutcome> {
    const { callId, name } = call;
    if (!tool) return { result: `There is no tool named ${name}.`, status: "error" };
    const checked =
      call.problem === undefined
        ? await tool.validate?.(call.arguments)
        : { problem: call.problem };
    if (checked?.problem !== undefined) {
      return { result: `The arguments are not valid. ${checked.problem}`, status: "error" };
    }
    const args = checked ? checked.value : call.arguments;
    const extras = {
      toolCallId: { value: callId },
      abortSignal: { get: () => this.#invocation.signal },
    };
    const ctx = Object.create(this.ctx, extras) as ToolContext;

    const override = this.#invocation.runConfig.permissionOverrides?.[name];
    if (typeof override === "boolean" ? override : await tool.needsApproval(args, ctx)) {
      const { description } = tool.definition;
      const question = {
        kind: "permission",
        name,
        arguments: call.arguments,
        description,
        callId,
      } as const;
      const { approved, reason, overtaken } =
        await this.parts.effects.call<PermissionOutcome>(question);
      this.#wasOvertaken ||= overtaken === true;
      if (!approved)
        return {
          result: `The user did not allow this call. ${reason ?? ""}`.trim(),
          status: "denied",
        };
    }
    return tool.run(args, ctx);
  }

  /** Guidance enters the transcript as the user's, where the next model call finds it. */
  #addGuidance(): void {
    for (const text of this.#guidance.splice(0)) {
      this.parts.messages.addWhole(`${this.#id}-s${++this.#guidanceCount}`, "user", text);
    }
  }
}
