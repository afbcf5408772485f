/** One model call of `ctx.reply`. Its message and its result are stored in the same commit. */
import { describeError } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import type {
  Metered,
  Prompt,
  ReplyStepCall,
  ReplyStepResult,
  RequestedToolCall,
} from "../../protocol/models.js";
import { compileJsonSchema, schemaProblem } from "../agents/payload-schemas.js";
import type { Performance } from "../door/performance.js";
import { modelMessageId } from "../log/ids.js";
import { compact } from "./compaction.js";
import { ModelCaller } from "./model-call.js";
import { ModelMessage, type StreamedToolCall } from "./model-message.js";
import type { RecalledMessage } from "./recollection.js";
import { toStrictPrompt, userText } from "./strict-prompt.js";
import { tokensOf } from "./tokens.js";

const MAX_SHRINKS = 5;
/** However long the prompt may be, one tool's result may take only this much of it. */
const RESULT_SHARE = 1 / 4;
const CHARS_PER_TOKEN = 3;

export async function replyStep(
  call: ReplyStepCall,
  performance: Performance,
): Promise<ReplyStepResult> {
  const { branch } = performance.instance;
  const caller = new ModelCaller(performance, call.alias);
  const message = new ModelMessage(branch, modelMessageId(call.replyId, call.step), call.step);
  const calls: Metered[] = [];
  message.retract();
  performance.signal.addEventListener("abort", () => message.abandon("stopped"));

  let maxTokens = call.compaction?.maxTokens ?? Infinity;
  let showsOldFiles = true;
  for (let shrinks = 0; ;) {
    let prompt: Prompt | undefined;
    try {
      const recalled = await recall(call, performance, maxTokens, calls);
      const summary = call.messages ? undefined : branch.log.ledger.summary?.text;
      const before =
        call.messages ??
        (summary ? [userText(`[Notes on the conversation so far]\n${summary}`)] : []);
      const maxResultChars = maxTokens * RESULT_SHARE * CHARS_PER_TOKEN;
      prompt = toStrictPrompt([...call.preamble, ...before], recalled, {
        files: branch.files,
        showsOldFiles,
        maxResultChars,
      });
      calls.push(await caller.stream({ ...call.options, prompt }, message));
      performance.signal.throwIfAborted();

      const toolCalls = checkToolCalls(message.toolCalls, call, recalled);
      const { text, finishReason } = message;
      message.complete(toolCalls);
      return { text, toolCalls, finishReason, calls };
    } catch (error) {
      const { name } = describeError(error);
      if (
        name === "ContextOverflowError" &&
        call.compaction &&
        !call.messages &&
        shrinks++ < MAX_SHRINKS
      ) {
        maxTokens = Math.min(maxTokens, prompt ? tokensOf(prompt) : maxTokens) / 2;
      } else if (name === "ModelRequestError" && showsOldFiles && hasFiles(prompt)) {
        // One file that the provider cannot read must not end the conversation for good.
        showsOldFiles = false;
      } else {
        message.abandon("failed");
        throw error;
      }
    }
  }
}

/** The branch's messages that go into the prompt, summarising older ones first if need be. */
async function recall(
  call: ReplyStepCall,
  performance: Performance,
  maxTokens: number,
  calls: Metered[],
): Promise<RecalledMessage[]> {
  const { recollection } = performance.instance.branch;
  const messages = await recollection.read();
  if (call.messages) return messages.filter(({ id }) => id.startsWith(`${call.replyId}-`));

  const { summary } = performance.instance.branch.log.ledger;
  const fixed = tokensOf([call.preamble, call.options.tools, summary?.text]);
  const cap = maxTokens * RESULT_SHARE;
  const total = messages.reduce(
    (sum, { role, tokens }) => sum + (role === "tool" ? Math.min(tokens, cap) : tokens),
    fixed,
  );
  if (total <= maxTokens) return messages;
  calls.push(...(await compact(performance, call.compaction!.model, messages, maxTokens)));
  return recollection.read();
}

function hasFiles(prompt: Prompt = []): boolean {
  return prompt.some(
    (message) => message.role === "user" && message.content.some(({ type }) => type === "file"),
  );
}

function checkToolCalls(
  streamed: StreamedToolCall[],
  step: ReplyStepCall,
  recalled: RecalledMessage[],
): RequestedToolCall[] {
  if (streamed.length === 0) return [];
  const taken = new Set(
    recalled.flatMap(({ contents }) =>
      contents.map((part) => ("callId" in part ? part.callId : "")),
    ),
  );
  return streamed.map(({ toolCallId, toolName, input }, index) => {
    // Some servers number their calls from 0 in each reply, and providers refuse a repeated id.
    const isUsable = /^[\w-]{1,40}$/.test(toolCallId) && !taken.has(toolCallId);
    const callId = isUsable ? toolCallId : `c${step.replyId.slice(-28)}-${step.step}-${index}`;
    taken.add(callId);
    const name = toolName.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
    return { callId, name, ...checkArguments(name, input, step) };
  });
}

function checkArguments(
  name: string,
  json: string,
  step: ReplyStepCall,
): Pick<RequestedToolCall, "arguments" | "problem"> {
  let args: unknown;
  try {
    args = JSON.parse(json.trim() || "{}");
  } catch (error) {
    return { arguments: {}, problem: `They are not JSON: ${(error as Error).message}` };
  }
  if (!isRecord(args)) return { arguments: {}, problem: "They must be a JSON object." };
  const tool =
    step.checkArguments.includes(name) &&
    step.options.tools?.find((offered) => offered.name === name);
  if (!tool || tool.type !== "function") return { arguments: args };
  try {
    return {
      arguments: args,
      problem: schemaProblem(compileJsonSchema(tool.inputSchema).safeParse(args), []),
    };
  } catch {
    // A schema that cannot be compiled is left for the tool itself to enforce.
    return { arguments: args };
  }
}
