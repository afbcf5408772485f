/** The tools that the agent's own code brings, and those of its MCP servers. */
import { isRecord } from "../../protocol/json.js";
import type { FunctionTool, McpResult, McpTool, ToolOutcome } from "../../protocol/models.js";
import type { FileData } from "../../sdk/models.js";
import type { Tool, ToolSet } from "../../sdk/tool.js";
import type { Effects } from "../effects.js";
import type { ClientTools } from "./client-tools.js";
import {
  type OfferedTool,
  outcomeOfContent,
  toolName,
  validatorForOutsider,
} from "./offered-tool.js";
import { fileFields } from "./prompt.js";
import { readSchema } from "./schemas.js";

/** What the AI SDK's tools may have besides. */
interface AiSdkExtras {
  type?: string;
  strict?: boolean;
  providerOptions?: FunctionTool["providerOptions"];
  toModelOutput?: (call: { toolCallId: string; input: unknown; output: unknown }) => unknown;
}

interface OutputPart {
  text?: string;
  data?: FileData;
  mediaType?: string;
}

export async function defineTool(name: string, given: ToolSet[string]): Promise<FunctionTool> {
  const { type, inputSchema, strict, providerOptions } = given as Tool & AiSdkExtras;
  if (type === "provider") {
    throw new TypeError(`The tool "${name}" runs at the provider: use it through languageModel.`);
  }
  if (name !== toolName(name)) {
    throw new TypeError(
      `The tool "${name}" needs a name of up to 64 letters, digits, "_" and "-".`,
    );
  }
  if (!inputSchema) throw new TypeError(`The tool "${name}" needs an inputSchema.`);
  const { jsonSchema } = await readSchema(inputSchema);
  const description = descriptionOf(given);
  return { type: "function", name, description, inputSchema: jsonSchema, strict, providerOptions };
}

/** The AI SDK lets a function of the tool's context give it. */
function descriptionOf(tool: object): string | undefined {
  const { description } = tool as { description?: string | ((options: object) => string) };
  return typeof description === "function" ? description({ context: {} }) : description;
}

export async function offerOwnTool(
  name: string,
  given: ToolSet[string],
  client: ClientTools,
): Promise<OfferedTool> {
  const tool = given as Tool & AiSdkExtras;
  const { needsApproval = false, execute, toModelOutput } = tool;
  return {
    definition: await defineTool(name, given),
    validate: (await readSchema(tool.inputSchema)).validate,
    queue: tool.queue,
    needsApproval: typeof needsApproval === "function" ? needsApproval : () => needsApproval,
    async run(input, ctx) {
      if (!execute) return client.call(name, input, ctx.toolCallId);
      const output = await lastValueOf(execute.call(tool, input, ctx));
      if (!toModelOutput) return { result: output };
      return fromModelOutput(await toModelOutput({ toolCallId: ctx.toolCallId, input, output }));
    },
  };
}

/** Each is named after its server, so that two servers may have a tool of one name. */
export async function offerMcpTools(effects: Effects, server: string): Promise<OfferedTool[]> {
  const tools = await effects.call<McpTool[]>({ kind: "mcp.list", server });
  const names = distinctNames(tools.map(({ name }) => `${server}_${name}`));
  return tools.map(({ name, description, inputSchema, needsApproval }, index) => ({
    definition: { type: "function", name: names[index]!, description, inputSchema },
    validate: validatorForOutsider(inputSchema),
    needsApproval: () => needsApproval,
    async run(args) {
      const { content, isError } = await effects.call<McpResult>({
        kind: "mcp.call",
        server,
        name,
        arguments: args as Record<string, unknown>,
      });
      const outcome = outcomeOfContent(content);
      return isError ? { ...outcome, status: "error" } : outcome;
    },
  }));
}

/** Names that differ only past the limit, or in characters that providers refuse, get a number. */
function distinctNames(names: string[]): string[] {
  const taken = new Set<string>();
  for (const name of names) {
    let distinct = toolName(name);
    for (let number = 2; taken.has(distinct); number++)
      distinct = toolName(`${name.slice(0, 56)}_${number}`);
    taken.add(distinct);
  }
  return [...taken];
}

/** A tool may be a generator, whose earlier values are only progress. */
async function lastValueOf(result: unknown): Promise<unknown> {
  if (!isRecord(result) || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (const value of result as AsyncIterable<unknown>) last = value;
  return last;
}

function fromModelOutput(output: unknown): ToolOutcome {
  const { type, value } = output as { type: string; value: unknown };
  if (type.startsWith("error")) return { result: value, status: "error" };
  if (type !== "content") return { result: value };
  const result = (value as OutputPart[]).map((part) => {
    if (part.text !== undefined) return { type: "text", text: part.text };
    if (part.data === undefined) return { type: "json", value: part };
    const { data: file, mediaType = part.mediaType } = fileFields(part.data);
    if ("text" in file) return { type: "text", text: file.text };
    return { type: "binary", mimeType: mediaType, data: file.data, url: file.url };
  });
  return { result, status: "content" };
}
