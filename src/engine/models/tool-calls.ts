/** Makes the tool calls that a model streamed safe to store and to show to any provider again. */
import { isRecord } from "../../protocol/json.js";
import type { ReplyStepCall, RequestedToolCall } from "../../protocol/models.js";
import { compileJsonSchema, schemaProblem } from "../agents/payload-schemas.js";
import type { StreamedToolCall } from "./model-message.js";
import type { RecalledMessage } from "./recollection.js";

/** What the strictest providers take. */
const USABLE_ID = /^[\w-]{1,40}$/;

type Checked = Pick<RequestedToolCall, "arguments" | "problem">;

export function checkToolCalls(
  streamed: StreamedToolCall[],
  step: ReplyStepCall,
  history: RecalledMessage[],
): RequestedToolCall[] {
  if (streamed.length === 0) return [];
  const parts = history.flatMap(({ contents }) => contents);
  const taken = new Set(parts.flatMap((part) => ("callId" in part ? part.callId : [])));
  return streamed.map(({ toolCallId, toolName, input }, index) => {
    // Some servers number their calls from 0 in each reply, and providers refuse a repeated id.
    const isUsable = USABLE_ID.test(toolCallId) && !taken.has(toolCallId);
    const callId = isUsable ? toolCallId : `c${step.replyId.slice(-28)}-${step.step}-${index}`;
    taken.add(callId);
    const name = toolName.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
    return { callId, name, ...checkArguments(input, schemaToCheck(name, step)) };
  });
}

function schemaToCheck(name: string, step: ReplyStepCall): object | undefined {
  if (!step.checkArguments.includes(name)) return undefined;
  const tool = step.options.tools?.find((offered) => offered.name === name);
  return tool?.type === "function" ? tool.inputSchema : undefined;
}

function checkArguments(json: string, schema: object | undefined): Checked {
  let args: unknown;
  try {
    args = JSON.parse(json.trim() || "{}");
  } catch (error) {
    return { arguments: {}, problem: `They are not JSON: ${(error as Error).message}` };
  }
  if (!isRecord(args)) return { arguments: {}, problem: "They must be a JSON object." };
  return { arguments: args, problem: schema && mismatch(args, schema) };
}

function mismatch(args: unknown, schema: object): string | undefined {
  try {
    return schemaProblem(compileJsonSchema(schema).safeParse(args), []);
  } catch {
    // A schema that cannot be compiled is left for the tool itself to enforce.
    return undefined;
  }
}
