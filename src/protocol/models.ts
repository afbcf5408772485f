/** Model calls as effects. Prompts and results have the AI SDK's provider shapes, as JSON. */
import type {
  LanguageModelV4CallOptions,
  LanguageModelV4FinishReason,
  LanguageModelV4FunctionTool,
  LanguageModelV4GenerateResult,
  LanguageModelV4Prompt,
  LanguageModelV4StreamPart,
} from "@ai-sdk/provider";
import type { ToolResultContent } from "./content.js";

export type Prompt = LanguageModelV4Prompt;
export type StreamPart = LanguageModelV4StreamPart;
export type FunctionTool = LanguageModelV4FunctionTool;

/** A file's bytes are base64. Its URL is a string, and `hpd-content://` names a file of the branch. */
export type ModelOptions = Omit<
  LanguageModelV4CallOptions,
  "abortSignal" | "headers" | "includeRawChunks"
>;

export type FinishReason = LanguageModelV4FinishReason["unified"];

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

/** One entry of `_modelCalls`. */
export interface Metered {
  /** As the manifest names it: `provider/model`. */
  model: string;
  usage: TokenUsage;
}

export interface GenerateResult extends Metered {
  result: Pick<
    LanguageModelV4GenerateResult,
    "content" | "finishReason" | "usage" | "providerMetadata" | "warnings"
  >;
}

export interface StreamBatch {
  /** Names the stream, for `model.read` and `model.close`. */
  stream: string;
  parts: StreamPart[];
  /** Present in the last batch. */
  metered?: Metered;
}

export interface EmbedResult extends Metered {
  embeddings: number[][];
}

export interface Compaction {
  /** History is summarised when the prompt would be longer than about this. */
  maxTokens: number;
  /** The alias of the model that summarises. */
  model: string;
}

/** One model call of `ctx.reply`. The server writes its message straight into the log. */
export interface ReplyStepCall {
  kind: "reply.step";
  alias: string;
  /** The start of the id of each message of this reply. */
  replyId: string;
  step: number;
  /** Goes before the conversation. */
  preamble: Prompt;
  /** Takes the place of the branch's history before this reply. */
  messages?: Prompt;
  options: Omit<ModelOptions, "prompt">;
  /** The tools whose arguments the server is to check against their JSON Schema. */
  checkArguments: string[];
  compaction?: Compaction;
}

export interface RequestedToolCall {
  callId: string;
  name: string;
  arguments: Record<string, unknown>;
  /** Why it cannot be run. */
  problem?: string;
}

export interface ReplyStepResult {
  text: string;
  toolCalls: RequestedToolCall[];
  finishReason: FinishReason;
  /** The step's own call, after any that summarised. */
  calls: Metered[];
}

export interface ToolOutcome {
  result: unknown;
  /** With `content`, the result is a list of `ToolResultContent`. */
  status?: "content" | "error" | "denied" | "cancelled";
}

export interface McpTool {
  name: string;
  description?: string;
  inputSchema: FunctionTool["inputSchema"];
  needsApproval: boolean;
}

export interface McpResult {
  content: ToolResultContent[];
  isError: boolean;
}

export type ModelCall =
  | { kind: "model.generate" | "model.stream"; alias: string; options: ModelOptions }
  | { kind: "model.read"; stream: string }
  | { kind: "model.embed"; alias: string; values: string[] }
  | ReplyStepCall
  | { kind: "mcp.list"; server: string }
  | { kind: "mcp.call"; server: string; name: string; arguments: Record<string, unknown> };

/** The event that adds the user's guidance to a reply in progress. Its payload is `{ text }`. */
export const STEER = "steer";

export function totalUsage(calls: Metered[]): TokenUsage {
  const total = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
  for (const { usage } of calls) {
    total.inputTokens += usage.inputTokens;
    total.outputTokens += usage.outputTokens;
    total.totalTokens += usage.totalTokens;
  }
  return total;
}
