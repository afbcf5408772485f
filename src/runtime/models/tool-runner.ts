/** Takes one tool call from the model's request to its result: checked, approved, and run. */
import type { PermissionOutcome } from "../../protocol/effects.js";
import { RequestCancelledError, describeError } from "../../protocol/errors.js";
import type { RequestedToolCall, ToolOutcome } from "../../protocol/models.js";
import { OneAtATime } from "../../protocol/one-at-a-time.js";
import type { Context } from "../../sdk/context.js";
import type { ToolContext } from "../../sdk/tool.js";
import type { Effects } from "../effects.js";
import type { Invocation } from "../invocation.js";
import type { OfferedTool } from "./offered-tool.js";
import type { Validation } from "./schemas.js";

export class ToolRunner {
  /** The user wrote something new instead of answering a question. */
  wasOvertaken = false;
  readonly #queues = new Map<string, OneAtATime>();

  constructor(
    private readonly effects: Effects,
    private readonly invocation: Invocation,
    private readonly ctx: Context,
  ) {}

  answer(call: RequestedToolCall, tool: OfferedTool | undefined): Promise<void> {
    if (tool?.queue === undefined) return this.#answerNow(call, tool);
    const queue = this.#queues.getOrInsertComputed(tool.queue, () => new OneAtATime());
    return queue.run(() => {
      this.invocation.signal.throwIfAborted();
      return this.#answerNow(call, tool);
    });
  }

  /** Whatever goes wrong becomes the call's result, for the model to deal with. */
  async #answerNow(call: RequestedToolCall, tool: OfferedTool | undefined): Promise<void> {
    const { callId } = call;
    try {
      this.effects.send({ kind: "tool.result", callId, ...(await this.#run(call, tool)) });
    } catch (error) {
      // After a Stop, the end of the turn closes the call as cancelled.
      if (this.invocation.stopped) throw error;
      if (error instanceof RequestCancelledError) this.wasOvertaken = true;
      this.effects.send({ kind: "tool.result", callId, ...failure(describeError(error).message) });
    }
  }

  async #run(call: RequestedToolCall, tool: OfferedTool | undefined): Promise<ToolOutcome> {
    if (!tool) return failure(`There is no tool named ${call.name}.`);
    if (this.wasOvertaken)
      return { result: "The user moved on before this call.", status: "denied" };
    if (this.invocation.runConfig.skipTools) return failure("Tools are turned off for this reply.");
    const checked = await validate(call, tool);
    if (checked.problem !== undefined) {
      return failure(`The arguments are not valid. ${checked.problem}`);
    }
    const ctx = this.#contextFor(call);
    const override = this.invocation.runConfig.permissionOverrides?.[call.name];
    const mustAsk =
      typeof override === "boolean" ? override : await tool.needsApproval(checked.value, ctx);
    const denial = mustAsk ? await this.#askUser(call, tool) : undefined;
    return denial ?? tool.run(checked.value, ctx);
  }

  /** Resolves with the call's result if it is not allowed. */
  async #askUser(call: RequestedToolCall, tool: OfferedTool): Promise<ToolOutcome | undefined> {
    const { approved, reason, overtaken } = await this.effects.call<PermissionOutcome>({
      kind: "permission",
      name: call.name,
      arguments: call.arguments,
      description: tool.definition.description,
      callId: call.callId,
    });
    if (overtaken) this.wasOvertaken = true;
    if (approved) return undefined;
    return { result: `The user did not allow this call. ${reason ?? ""}`.trim(), status: "denied" };
  }

  #contextFor({ callId }: RequestedToolCall): ToolContext {
    return Object.create(this.ctx, {
      toolCallId: { value: callId },
      abortSignal: { get: () => this.invocation.signal },
    }) as ToolContext;
  }
}

async function validate(call: RequestedToolCall, tool: OfferedTool): Promise<Validation> {
  if (call.problem !== undefined) return { problem: call.problem };
  return tool.validate ? tool.validate(call.arguments) : { value: call.arguments };
}

function failure(result: string): ToolOutcome {
  return { result, status: "error" };
}
