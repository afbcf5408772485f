/** What a test writes in place of a model, and what it is told of each call. */
import type { FinishReason, FunctionTool, Prompt } from "../../protocol/models.js";

export interface ScriptedReply {
  /** A list is streamed piece by piece. */
  text?: string | string[];
  reasoning?: string | string[];
  /** A string as `arguments` is sent as it is, so it can be broken JSON. */
  toolCalls?: { name: string; arguments?: object | string }[];
  /** For a call with a `schema`. */
  object?: unknown;
  /** For `embed`: one for each value. */
  embeddings?: number[][];
  /** The provider turns the call down with this HTTP status. A retry takes the next reply. */
  error?: { status: number; message?: string; retryAfterMs?: number };
  /** The connection breaks after the text. A retry takes the next reply. */
  cut?: boolean;
  /** Fake time before each piece of reasoning or text, or before a reply that has neither. */
  delayMs?: number;
  finishReason?: FinishReason;
  /** By default the server's estimate. */
  usage?: { inputTokens: number; outputTokens: number };
}

export interface ModelCall {
  alias: string;
  /** The text of the system messages. */
  system: string;
  /** The text of the latest user message. */
  text: string;
  /** The whole prompt, in the AI SDK's provider shapes. */
  messages: Prompt;
  /** The results that the prompt ends with, if it ends with any. */
  toolResults: { name: string; result: unknown }[];
  /** The tools that may be called. */
  tools: FunctionTool[];
  /** What `embed` was given. */
  values?: string[];
}

type Reply = string | ScriptedReply;

export type ModelScript = readonly Reply[] | ((call: ModelCall) => Reply | Promise<Reply>);

/** The agent and the script disagree, or the agent sent what a provider would refuse. */
export class ModelScriptError extends Error {
  override readonly name = "ModelScriptError";
}
