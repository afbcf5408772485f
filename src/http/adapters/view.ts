/** What an adapter's protocol has to be able to say about a run. */
import type { Question } from "../../engine/log/records.js";
import type { EventOf } from "../../protocol/events.js";
import type { PatchOperation } from "../../protocol/json.js";

/** A question to the user, or a call of a client tool. */
export type Asked = Question["event"];

/** An unbroken stretch of one message's text or reasoning. */
export interface Block {
  kind: "text" | "reasoning";
  id: string;
  messageId: string;
}

export interface ToolCall {
  callId: string;
  name: string;
  messageId: string;
  argsJson: string;
}

export interface LinkedFile {
  messageId: string;
  name: string;
  mediaType: string;
  url: string;
}

/** Each method returns the frames to send. What comes before `begin`, the client already has. */
export interface View {
  /** The last line of every stream, if the protocol has one. */
  readonly terminator?: string;
  begin(): object[];
  /** A model starts its next message. */
  step?(): object[];
  startBlock(block: Block): object[];
  append(block: Block, text: string): object[];
  endBlock(block: Block): object[];
  /** The model starts over, so these blocks are void. `open` is one of them that has not ended. */
  retract(blocks: Block[], open: Block | undefined): object[];
  toolCall(call: ToolCall): object[];
  toolResult(event: EventOf<"TOOL_CALL_RESULT">): object[];
  file(file: LinkedFile): object[];
  custom(name: string, value: unknown): object[];
  patchState?(patch: PatchOperation[], sequenceNumber: number): object[];

  // One of these three ends the stream.
  pause(asked: Asked[]): object[];
  finish(wasCancelled: boolean): object[];
  fail(message: string, code: string): object[];
}

export function outputOf({ result }: EventOf<"TOOL_CALL_RESULT">): unknown {
  return result.text ?? result.content ?? result.json ?? null;
}

export function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
