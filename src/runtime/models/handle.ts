/** `ctx.models.<alias>`. */
import { namedError } from "../../protocol/errors.js";
import { tryParseJson } from "../../protocol/json.js";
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
import type { Schema } from "../../sdk/tool.js";
import type { Gateway } from "./gateway.js";
import { createLanguageModel } from "./language-model.js";
import { withOutputSchema } from "./output-schema.js";
import { samplingOf, systemPrompt, toPrompt } from "./prompt.js";
import { readSchema } from "./schemas.js";
import { defineTool } from "./server-tools.js";

/** Small models often wrap their JSON in one. */
const CODE_FENCE = /^```(?:json)?|```$/g;

type Content = GenerateResult["result"]["content"];

export function createModelHandle(gateway: Gateway, alias: string): ModelHandle {
  async function infer(input: ModelInput): Promise<ModelOutput> {
    const { result, usage } = await gateway.generate(alias, await toOptions(input));
    return toOutput(input, result.content, result.finishReason.unified, usage);
  }

  async function* stream(input: ModelInput): AsyncGenerator<ModelChunk> {
    const content: Content = [];
    let finishReason: FinishReason = "other";
    const opened = await gateway.stream(alias, await toOptions(input));
    for await (const part of opened.parts()) {
      if (part.type === "finish") {
        finishReason = part.finishReason.unified;
      } else if (part.type === "tool-call") {
        content.push(part);
        yield { type: "tool-call", ...toToolCall(part) };
      } else if (part.type === "text-delta" || part.type === "reasoning-delta") {
        const type = part.type === "text-delta" ? "text" : "reasoning";
        content.push({ type, text: part.delta });
        if (part.delta !== "") yield { type, text: part.delta };
      }
    }
    const output = await toOutput(input, content, finishReason, opened.metered!.usage);
    yield { type: "finish", ...output };
  }

  async function embed(values: string | readonly string[]): Promise<unknown> {
    if (typeof values !== "string") return gateway.embed(alias, values);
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
  const options = {
    ...samplingOf(input),
    prompt: [
      ...systemPrompt(system),
      ...toPrompt(messages ?? [{ role: "user", content: prompt! }]),
    ],
    tools: defined.length > 0 ? defined : undefined,
  };
  return schema ? withOutputSchema(options, schema) : options;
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
  const text = joined("text");
  const object =
    schema && toolCalls.length === 0 ? await toObject(text, schema, finishReason) : undefined;
  return { text, reasoning: joined("reasoning"), toolCalls, object, finishReason, usage };
}

async function toObject(text: string, schema: Schema, ending: FinishReason): Promise<unknown> {
  const mismatch = (problem: string): Error => {
    const message = `The model's reply, which ended with "${ending}", does not match the schema. ${problem}.`;
    return Object.assign(namedError("ModelOutputError", message), { text });
  };
  const value = tryParseJson(text.trim().replace(CODE_FENCE, ""));
  if (value === undefined) throw mismatch("It is not JSON");
  const { validate } = await readSchema(schema);
  if (!validate) return value;
  const checked = await validate(value);
  if (checked.problem !== undefined) throw mismatch(checked.problem);
  return checked.value;
}

function toToolCall(part: Extract<Content[number], { type: "tool-call" }>): ToolCall {
  return {
    callId: part.toolCallId,
    name: part.toolName,
    arguments: tryParseJson(part.input || "{}"),
  };
}
