/** Tools that a model may call. */
import type { Context, UntypedState } from "./context.js";

/** A Standard Schema, such as Zod's, Valibot's or ArkType's; or a JSON Schema. */
export type Schema = object;

export type OutputOf<Given> = Given extends {
  "~standard": { types?: { output: infer Output } | undefined };
}
  ? Output
  : UntypedState;

/** `ctx`, with the two members that a tool written for the AI SDK looks for. */
export interface ToolContext<State extends object = UntypedState> extends Context<State> {
  readonly toolCallId: string;
  readonly abortSignal: AbortSignal;
}

export interface Tool<Args = UntypedState, Result = unknown> {
  description?: string;
  inputSchema: Schema;
  /** The user is asked before each call. */
  needsApproval?: boolean | ((args: Args, ctx: ToolContext) => boolean | Promise<boolean>);
  /** Calls of tools that name the same queue take turns in the model's order, approvals included. */
  queue?: string;
  /** What it throws is told to the model. Without it, the tool runs in the user's client. */
  execute?: (args: Args, ctx: ToolContext) => Result;
}

/** Tools by name. Those made by the AI SDK's `tool` fit too. */
export type ToolSet = Readonly<Record<string, Tool | { inputSchema: Schema }>>;

/** Returns its argument, and gives `execute` the type of the schema's output. */
export function tool<Given extends Schema, Result>(
  definition: Tool<OutputOf<Given>, Result> & { inputSchema: Given },
): Tool<OutputOf<Given>, Result> {
  return definition;
}
