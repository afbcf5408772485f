/** Writes a model's stream into the log as one message, as it arrives. */
import type { AIContent } from "../../protocol/content.js";
import type { FinishReason, RequestedToolCall, StreamPart } from "../../protocol/models.js";
import type { Branch } from "../branch.js";
import type { OpenMessage } from "../log/open-messages.js";
import type { CutShort } from "../turns/transcript.js";
import type { StreamConsumer } from "./model-call.js";

interface Reasoning {
  text: string;
  /** What the provider needs in order to accept it again, such as a signature. */
  metadata?: unknown;
}

export type StreamedToolCall = Extract<StreamPart, { type: "tool-call" }>;

export class ModelMessage implements StreamConsumer {
  toolCalls: StreamedToolCall[] = [];
  finishReason: FinishReason = "other";
  #reasoning = new Map<string, Reasoning>();

  constructor(
    private readonly branch: Branch,
    private readonly id: string,
    private readonly iteration: number,
  ) {}

  get text(): string {
    return this.#open?.text ?? "";
  }

  onPart(part: StreamPart): void {
    const { log, transcript } = this.branch;
    switch (part.type) {
      case "text-delta":
        if (part.delta === "") return;
        this.#start();
        transcript.startText(this.id);
        log.appendText("TEXT_DELTA", this.id, part.delta);
        return;
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.#addReasoning(part);
      case "tool-call":
        if (!part.providerExecuted) this.toolCalls.push(part);
        return;
      case "finish":
        this.finishReason = part.finishReason.unified;
    }
  }

  /** Takes back what was shown, by this call or by one that a crash cut off. */
  retract(): boolean {
    this.toolCalls = [];
    this.#reasoning = new Map();
    const open = this.#open;
    if (!open || (!open.text && open.reasoning.length === 0)) return true;
    this.branch.transcript.endReasoning(this.id);
    this.branch.log.append({ type: "MODEL_CALL_RETRY", messageId: this.id });
    this.branch.log.flush();
    return true;
  }

  /** `calls` are `toolCalls`, checked. A reply with nothing in it leaves no message. */
  complete(calls: RequestedToolCall[]): void {
    const { log, transcript } = this.branch;
    if (!this.#open && calls.length === 0) return;
    this.#start();
    transcript.startText(this.id);
    for (const call of calls) this.#announce(call);
    const before = [...this.#reasoning.values()].flatMap(reasoningContent);
    const after = calls.map((call, index) => callContent(call, this.toolCalls[index]!));
    transcript.endMessage(this.id, undefined, { before, after });
    log.append({ type: "AGENT_TURN_FINISHED", iteration: this.iteration });
    log.flush();
  }

  abandon(status: CutShort): void {
    if (!this.#open) return;
    this.branch.transcript.endMessage(this.id, status);
    this.branch.log.append({ type: "AGENT_TURN_FINISHED", iteration: this.iteration });
  }

  get #open(): OpenMessage | undefined {
    return this.branch.log.ledger.openMessages.get(this.id);
  }

  #start(): void {
    if (this.#open) return;
    const { log, transcript, services } = this.branch;
    log.append({ type: "AGENT_TURN_STARTED", iteration: this.iteration });
    transcript.openMessage(this.id, "assistant", services.clock.now());
  }

  #announce({ callId, name, arguments: args }: RequestedToolCall): void {
    const { log } = this.branch;
    log.append({ type: "TOOL_CALL_START", callId, name, messageId: this.id, callType: "Function" });
    log.append({ type: "TOOL_CALL_ARGS", callId, argsJson: JSON.stringify(args) });
  }

  #addReasoning(part: Extract<StreamPart, { type: `reasoning-${string}`; id: string }>): void {
    const { log, transcript } = this.branch;
    const block = this.#reasoning.getOrInsert(part.id, { text: "" });
    block.metadata = part.providerMetadata ?? block.metadata;
    if (part.type !== "reasoning-delta" || part.delta === "") return;
    this.#start();
    if (block.text === "" || !this.#open!.isReasoning) {
      transcript.endReasoning(this.id);
      log.append({ type: "REASONING_MESSAGE_START", messageId: this.id, role: "assistant" });
    }
    block.text += part.delta;
    log.appendText("REASONING_DELTA", this.id, part.delta);
  }
}

function reasoningContent({ text, metadata }: Reasoning): AIContent[] {
  if (text === "" && !metadata) return [];
  return [{ $type: "reasoning", text, protectedData: JSON.stringify(metadata) }];
}

/** Some providers sign a call, and want the signature back with it. */
function callContent(call: RequestedToolCall, { providerMetadata }: StreamedToolCall): AIContent {
  const { callId, name, arguments: args } = call;
  const additionalProperties = providerMetadata && {
    protectedData: JSON.stringify(providerMetadata),
  };
  return { $type: "functionCall", callId, name, arguments: args, additionalProperties };
}
