/** `ctx.models.<alias>`. */
import { namedError } from "../../protocol/errors.js";
import type {
  FinishReason,
  GenerateResult,
  ModelOptions,
  TokenUsage,
} from "../../protocol/models.js";
import type {
  ModelChunk,
  ModelHandle,
  ModelInput,
  ModelOutput,
  ToolCall,
} from "../../sdk/models.js";
import type { Gateway } from "./gateway.js";
import { createLanguageModel } from "./language-model.js";
import { samplingOf, systemPrompt, toPrompt } from "./prompt.js";
import { readSchema } from "./schemas.js";
import { defineTool } from "./server-tools.js";

type Content = GenerateResult["result"]["content"];

export function createModelHandle(gateway: Gateway, alias: string): ModelHandle {
  async function infer(input: ModelInput): Promise<ModelOutput> {
    const { result, usage } = await gateway.generate(alias, await toOptions(input));
    return toOutput(input, result.content, result.finishReason.unified, usage);
  }

  async function* stream(input: ModelInput): AsyncGenerator<ModelChunk> {
    const content: Content = [];
    let finishReason: FinishReason = "other";
    const parts = await gateway.stream(alias, await toOptions(input));
    try {
      for (;;) {
        const { done, value: part } = await parts.next();
        if (done) {
          yield { type: "finish", ...(await toOutput(input, content, finishReason, part.usage)) };
          return;
        }
        if (part.type === "finish") finishReason = part.finishReason.unified;
        if (part.type === "tool-call") {
          content.push(part);
          yield { type: "tool-call", ...toToolCall(part) };
        } else if (part.type === "text-delta" || part.type === "reasoning-delta") {
          const chunk = {
            type: part.type === "text-delta" ? "text" : "reasoning",
            text: part.delta,
          } as const;
          content.push(chunk);
          if (chunk.text !== "") yield chunk;
        }
      }
    } finally {
      await parts.return(undefined as never);
    }
  }

  async function embed(values: string | readonly string[]): Promise<unknown> {
    if (typeof values !== "string") return gateway.embed(alias, [...values]);
    return (await gateway.embed(alias, [values]))[0];
  }

  return {
    infer,
    stream,
    embed,
    languageModel: createLanguageModel(gateway, alias),
  } as ModelHandle;
}

async function toOptions(input: ModelInput): Promise<ModelOptions> {
  const { prompt, messages, system, tools = {}, schema } = input ?? {};
  if ((prompt === undefined) === (messages === undefined)) {
    throw new TypeError("A model takes either { prompt } or { messages }.");
  }
  const defined = await Promise.all(
    Object.entries(tools).map(([name, tool]) => defineTool(name, tool)),
  );
  return {
    ...samplingOf(input),
    prompt: [
      ...systemPrompt(system),
      ...toPrompt(messages ?? [{ role: "user", content: prompt! }]),
    ],
    tools: defined.length > 0 ? defined : undefined,
    responseFormat: schema && { type: "json", schema: (await readSchema(schema)).jsonSchema },
  };
}

async function toOutput(
  { schema }: ModelInput,
  content: Content,
  finishReason: FinishReason,
  usage: TokenUsage,
): Promise<ModelOutput> {
  const joined = (type: "text" | "reasoning"): string =>
    content.map((part) => (part.type === type ? part.text : "")).join("");
  const toolCalls = content.filter((part) => part.type === "tool-call").map(toToolCall);
  const output = {
    text: joined("text"),
    reasoning: joined("reasoning"),
    toolCalls,
    finishReason,
    usage,
  };
  if (!schema || toolCalls.length > 0) return { ...output, object: undefined };

  const value = parseJson(output.text.replace(/^\s*```(?:json)?|```\s*$/g, ""));
  const { validate } = await readSchema(schema);
  const checked =
    value === undefined ? { problem: "It is not JSON" } : ((await validate?.(value)) ?? { value });
  if (checked.problem === undefined) return { ...output, object: checked.value };
  const message = `The model's reply (which ended with "${finishReason}") does not match the schema. ${checked.problem}.`;
  throw Object.assign(namedError("ModelOutputError", message), { text: output.text });
}

function toToolCall(part: Extract<Content[number], { type: "tool-call" }>): ToolCall {
  return { callId: part.toolCallId, name: part.toolName, arguments: parseJson(part.input || "{}") };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
