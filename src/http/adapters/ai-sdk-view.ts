/** A run as the AI SDK's UI message stream: one assistant message, whose id is the run's. */
import { isDeepStrictEqual } from "node:util";
import { type EventOf, requestIdOf } from "../../protocol/events.js";
import type { RespondResult } from "../../protocol/inputs.js";
import type { Answer } from "./exchange.js";
import {
  type Asked,
  type Block,
  type LinkedFile,
  type ToolCall,
  type View,
  asText,
  outputOf,
} from "./view.js";

/** The client runs, and answers for, every tool call that lacks this. */
const ON_SERVER = { providerExecuted: true };

export class AiSdkView implements View {
  readonly terminator = "[DONE]";
  #isInStep = false;
  /** The ids of the parts that the current step has added. */
  #stepParts: string[] = [];

  /** `receipts` are chunks that say what became of the client's answers. */
  constructor(
    private readonly runId: string,
    private readonly branchId: string,
    private readonly receipts: object[] = [],
  ) {}

  begin(): object[] {
    const { runId: messageId, branchId } = this;
    this.#isInStep = false;
    return [{ type: "start", messageId, messageMetadata: { branchId } }, ...this.receipts];
  }

  step(): object[] {
    const frames = [...this.#endStep(), { type: "start-step" }];
    this.#isInStep = true;
    this.#stepParts = [];
    return frames;
  }

  startBlock({ kind, id }: Block): object[] {
    this.#stepParts.push(id);
    return [{ type: `${kind}-start`, id }];
  }

  append({ kind, id }: Block, delta: string): object[] {
    return [{ type: `${kind}-delta`, id, delta }];
  }

  endBlock({ kind, id }: Block): object[] {
    return [{ type: `${kind}-end`, id }];
  }

  /** The client can take back only a whole step. If that has other parts, a marker has to do. */
  retract(blocks: Block[], open: Block | undefined): object[] {
    const voided = blocks.map(({ id }) => id);
    if (this.#isInStep && isDeepStrictEqual(voided, this.#stepParts)) {
      this.#stepParts = [];
      return [{ type: "reset-step" }];
    }
    const marker = { type: "data-retracted", data: { parts: blocks.length } };
    return [...(open ? this.endBlock(open) : []), marker];
  }

  toolCall({ callId: toolCallId, name: toolName, argsJson }: ToolCall): object[] {
    const input: unknown = JSON.parse(argsJson);
    this.#stepParts.push(toolCallId);
    return [{ type: "tool-input-available", toolCallId, toolName, input, ...ON_SERVER }];
  }

  toolResult(event: EventOf<"TOOL_CALL_RESULT">): object[] {
    const { callId, result } = event;
    if (result.resultType === "denied") return [denied(callId)];
    const hasFailed = result.resultType === "error" || result.resultType === "cancelled";
    const output = outputOf(event);
    return [hasFailed ? failed(callId, asText(output)) : succeeded(callId, output)];
  }

  file({ url, mediaType }: LinkedFile): object[] {
    this.#stepParts.push(url);
    return [{ type: "file", url, mediaType }];
  }

  custom(name: string, data: unknown): object[] {
    this.#stepParts.push(`data-${name}`);
    return [{ type: `data-${name}`, data }];
  }

  pause(asked: Asked[]): object[] {
    // A client answers once its last step is complete, which a tool that is asking never is.
    const step = asked.every(standsAlone) ? this.step() : [];
    const questions = asked.flatMap(questionChunks);
    this.#stepParts.push(...asked.map(toolCallIdOf));
    const finish = { type: "finish", finishReason: "tool-calls" };
    return [...step, ...questions, ...this.#endStep(), finish];
  }

  finish(wasCancelled: boolean): object[] {
    const last = wasCancelled ? { type: "abort" } : { type: "finish", finishReason: "stop" };
    return [...this.#endStep(), last];
  }

  fail(errorText: string): object[] {
    return [{ type: "error", errorText }];
  }

  #endStep(): object[] {
    return this.#isInStep ? [{ type: "finish-step" }] : [];
  }
}

/** The tool call that a question is shown as: the model's, or else one of its own. */
export function toolCallIdOf(asked: Asked): string {
  return "callId" in asked ? asked.callId : requestIdOf(asked);
}

export function isApproval({ type }: Asked): boolean {
  return type === "PERMISSION_REQUEST" || type === "CONTINUATION_REQUEST";
}

/** A question that is no model's tool call has no result in the log to complete its part. */
export function receiptFor(answer: Answer, { status, message }: RespondResult): object[] {
  const { question, approved, output = null, error } = answer;
  if (!standsAlone(question.event)) return [];
  // An earlier answer, as from another tab, may have said otherwise.
  if (status !== "accepted") return [failed(question.id, message ?? status)];
  if (error !== undefined) return [failed(question.id, error)];
  if (!isApproval(question.event)) return [succeeded(question.id, output)];
  return [approved ? succeeded(question.id, { approved }) : denied(question.id)];
}

function standsAlone(asked: Asked): boolean {
  return toolCallIdOf(asked) === requestIdOf(asked);
}

function questionChunks(asked: Asked): object[] {
  const toolCallId = toolCallIdOf(asked);
  const call = { type: "tool-input-available", toolCallId, ...asTool(asked) };
  if (!isApproval(asked)) return [{ ...call, providerExecuted: false }];
  const approval = { type: "tool-approval-request", approvalId: requestIdOf(asked), toolCallId };
  return standsAlone(asked) ? [{ ...call, ...ON_SERVER }, approval] : [approval];
}

function asTool(asked: Asked): { toolName: string; input: object } {
  switch (asked.type) {
    case "PERMISSION_REQUEST":
      return { toolName: asked.functionName, input: asked.arguments ?? {} };
    case "CLIENT_TOOL_INVOKE_REQUEST":
      return { toolName: asked.toolName, input: asked.arguments };
    case "CLARIFICATION_REQUEST":
      return { toolName: "ask", input: { question: asked.question, options: asked.options } };
    case "CONTINUATION_REQUEST":
      return { toolName: "continue", input: { steps: asked.currentIteration } };
  }
}

function succeeded(toolCallId: string, output: unknown): object {
  return { type: "tool-output-available", toolCallId, output, ...ON_SERVER };
}

function failed(toolCallId: string, errorText: string): object {
  return { type: "tool-output-error", toolCallId, errorText, ...ON_SERVER };
}

function denied(toolCallId: string): object {
  return { type: "tool-output-denied", toolCallId };
}
