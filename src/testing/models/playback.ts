/** Plays one scripted reply as a provider would send it. */
import {
  APICallError,
  type LanguageModelV4Content,
  type LanguageModelV4GenerateResult,
} from "@ai-sdk/provider";
import { CutStreamError } from "../../effects/models/failures.js";
import type { StreamPart } from "../../protocol/models.js";
import type { ScriptedReply } from "./script.js";

export interface Playback {
  reply: ScriptedReply;
  /** Makes its tool calls' ids unique. */
  number: number;
  /** Waits for the reply's `delayMs`. */
  pause: () => Promise<void>;
  /** Throws the reply's error or its cut, if it has one. */
  failIfScripted: () => void;
}

export function failureOf({ error, cut }: ScriptedReply): Error | undefined {
  if (!error) return cut ? new CutStreamError("the script cut it") : undefined;
  const { status: statusCode, message = "a scripted error", retryAfterMs } = error;
  const responseHeaders =
    retryAfterMs === undefined ? undefined : { "retry-after-ms": String(retryAfterMs) };
  return new APICallError({ message, statusCode, responseHeaders, url: "", requestBodyValues: {} });
}

export async function* partsOf(playback: Playback): AsyncGenerator<StreamPart> {
  const { reply, number, pause } = playback;
  const { reasoning = [], object, toolCalls = [], usage } = reply;
  const { text = object === undefined ? [] : JSON.stringify(object) } = reply;
  yield { type: "stream-start", warnings: [] };
  if (reasoning.length + text.length === 0) await pause();
  for (const [id, pieces] of [
    ["reasoning", reasoning],
    ["text", text],
  ] as const) {
    if (pieces.length === 0) continue;
    yield { type: `${id}-start`, id };
    for (const delta of [pieces].flat()) {
      await pause();
      yield { type: `${id}-delta`, id, delta };
    }
    yield { type: `${id}-end`, id };
  }
  playback.failIfScripted();

  for (const [index, { name, arguments: args = {} }] of toolCalls.entries()) {
    const input = typeof args === "string" ? args : JSON.stringify(args);
    yield { type: "tool-call", toolCallId: `call_${number}_${index + 1}`, toolName: name, input };
  }
  const { finishReason = toolCalls.length > 0 ? "tool-calls" : "stop" } = reply;
  yield {
    type: "finish",
    finishReason: { unified: finishReason, raw: finishReason },
    usage: {
      inputTokens: { total: usage?.inputTokens, noCache: undefined, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: usage?.outputTokens, text: undefined, reasoning: undefined },
    },
  };
}

export function toStream(parts: AsyncGenerator<StreamPart>): ReadableStream<StreamPart> {
  const pull = async (controller: ReadableStreamDefaultController<StreamPart>): Promise<void> => {
    const next = await parts.next();
    if (next.done) controller.close();
    else controller.enqueue(next.value);
  };
  // With nothing read ahead, an error cannot overtake the parts before it.
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

export async function toResult(
  parts: AsyncGenerator<StreamPart>,
): Promise<LanguageModelV4GenerateResult> {
  const content: LanguageModelV4Content[] = [];
  for await (const part of parts) {
    if (part.type === "text-delta") content.push({ type: "text", text: part.delta });
    if (part.type === "reasoning-delta") content.push({ type: "reasoning", text: part.delta });
    if (part.type === "tool-call") content.push(part);
    if (part.type === "finish") {
      return { content, finishReason: part.finishReason, usage: part.usage, warnings: [] };
    }
  }
  throw new CutStreamError("it has no end");
}
