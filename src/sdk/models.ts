/** `ctx.models` and `ctx.reply`. */
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider";
import type { FinishReason, TokenUsage } from "../protocol/models.js";
import type { Attachment } from "../protocol/resources.js";
import type { OutputOf, Schema, ToolSet } from "./tool.js";

/** Bytes, base64, a URL for the provider to read, or one of the branch's files. */
export type FileData = Uint8Array | ArrayBuffer | string | URL | Attachment;

export type MessagePart =
  | { type: "text"; text: string }
  | { type: "image"; image: FileData; mediaType?: string }
  | { type: "file"; data: FileData; mediaType?: string; filename?: string }
  /** Reasoning, tool calls and tool results, in the AI SDK's shapes. */
  | { type: "reasoning"; text: string }
  | { type: "tool-call"; toolCallId: string; toolName: string; input: unknown }
  | { type: "tool-result"; toolCallId: string; toolName: string; output: unknown };

/** What `ctx.history()` returns fits, and so do the AI SDK's model messages. */
export interface ModelMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | readonly (MessagePart | { type: string })[];
  attachments?: readonly Attachment[];
}

export interface ModelSettings {
  system?: string;
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  stopSequences?: string[];
  /** How hard the model thinks, from `"none"` to `"max"`. */
  reasoning?: LanguageModelV4CallOptions["reasoning"];
  /** By provider, as the AI SDK documents them. */
  providerOptions?: SharedV4ProviderOptions;
}

/** It has either `prompt` or `messages`. */
export interface ModelInput extends ModelSettings {
  prompt?: string;
  messages?: readonly ModelMessage[];
  /** Offered to the model, and not run: its calls are returned. `ctx.reply` runs them. */
  tools?: ToolSet;
  /** The reply must be JSON that matches it, and is returned as `object`. */
  schema?: Schema;
}

export interface ToolCall {
  callId: string;
  name: string;
  /** Undefined if the model's were not JSON. */
  arguments: unknown;
}

export interface ModelOutput<Value = unknown> {
  text: string;
  reasoning: string;
  toolCalls: ToolCall[];
  object: Value;
  finishReason: FinishReason;
  usage: TokenUsage;
}

export type ModelChunk =
  | { type: "text"; text: string }
  | { type: "reasoning"; text: string }
  | ({ type: "tool-call" } & ToolCall)
  | ({ type: "finish" } & ModelOutput);

/** A model that `dormer.config.ts` declares. A finished call is never made again. */
export interface ModelHandle<Input = ModelInput, Output = ModelOutput> {
  infer<Given extends Schema>(
    input: Input & { schema: Given },
  ): Promise<Omit<Output, "object"> & { object: OutputOf<Given> }>;
  /** A call that a crash cuts off is made again. */
  infer(input: Input): Promise<Output>;
  /** After a crash it gives the chunks that it had, and then throws `StreamInterruptedError`. */
  stream(input: Input): AsyncIterableIterator<ModelChunk>;
  embed(value: string): Promise<number[]>;
  embed(values: readonly string[]): Promise<number[][]>;
  /** For code written for the AI SDK, as in `generateText({ model: ctx.models.llm.languageModel })`. */
  readonly languageModel: LanguageModelV4;
}

export interface ReplyOptions extends ModelSettings {
  /** An alias from `dormer.config.ts`. By default the first. */
  model?: string;
  tools?: ToolSet;
  /** The conversation to answer. By default the branch's history. */
  messages?: readonly ModelMessage[];
  /** After this many model calls, the user is asked whether to go on. 20 by default. */
  maxSteps?: number;
  /**
   * Older history is summarised when the prompt passes `maxTokens` (100,000 by default), or when
   * the model says that it is too long.
   */
  compact?: boolean | { maxTokens?: number; model?: string };
  /** Whether to offer the tools of the user's client. True by default. */
  clientTools?: boolean;
  /** The MCP servers whose tools to offer. By default all that are declared. */
  mcp?: readonly string[];
}

export interface ReplyResult {
  /** Of the last model call. */
  text: string;
  usage: TokenUsage;
  /** `max-steps`: the user did not let it go on. `cancelled`: they wrote instead of answering. */
  finishReason: FinishReason | "max-steps" | "cancelled";
}
