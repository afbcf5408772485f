/** The model streams that an agent's own code reads, a batch of parts at a time. */
import { anySignal } from "../../effects/any-signal.js";
import { StreamInterruptedError } from "../../protocol/errors.js";
import type { Metered, ModelOptions, StreamBatch, StreamPart } from "../../protocol/models.js";
import type { Performance } from "../door/performance.js";
import { ModelCaller, type StreamConsumer } from "./model-call.js";

/** These come before the model has said anything, so a call may still be tried again after them. */
const PRELIMINARY: StreamPart["type"][] = ["stream-start", "response-metadata", "custom"];

class OpenStream implements StreamConsumer {
  readonly controller = new AbortController();
  #parts: StreamPart[] = [];
  #hasContent = false;
  #wasRead = false;
  #ending: { metered: Metered } | { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(readonly agentId: string) {}

  onPart(part: StreamPart): void {
    // Its timestamp would not survive JSON.
    this.#parts.push(part.type === "response-metadata" ? { ...part, timestamp: undefined } : part);
    // The finish waits for the call's usage, so that both are stored together.
    if (PRELIMINARY.includes(part.type) || part.type === "finish") return;
    this.#hasContent = true;
    this.#wake?.();
  }

  retract(): boolean {
    if (this.#wasRead) return false;
    this.#parts = [];
    this.#hasContent = false;
    return true;
  }

  async follow(call: Promise<Metered>): Promise<void> {
    try {
      this.#ending = { metered: await call };
    } catch (error) {
      this.#ending = { error };
    }
    this.#wake?.();
  }

  /** Waits for something to give. A failure comes after the parts that preceded it. */
  async take(): Promise<Omit<StreamBatch, "stream">> {
    while (!this.#ending && !this.#hasContent) {
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    const ending = this.#ending;
    if (ending && "error" in ending && !this.#hasContent) {
      if (!this.#wasRead) throw ending.error;
      throw new StreamInterruptedError((ending.error as Error).message);
    }
    this.#wasRead = true;
    this.#hasContent = false;
    const metered = ending && "metered" in ending ? ending.metered : undefined;
    return { parts: this.#parts.splice(0), metered };
  }
}

export class ModelStreams {
  readonly #open = new Map<string, OpenStream>();

  get isAnyOpen(): boolean {
    return this.#open.size > 0;
  }

  open(performance: Performance, alias: string, options: ModelOptions): Promise<StreamBatch> {
    const { key, instance, signal } = performance;
    const stream = new OpenStream(instance.agentId);
    const stopped = anySignal(signal, stream.controller.signal);
    const caller = new ModelCaller(performance, alias, stopped);
    this.#open.set(key, stream);
    void stream.follow(caller.stream(options, stream));
    return this.read(key);
  }

  async read(key: string): Promise<StreamBatch> {
    const stream = this.#open.get(key);
    if (!stream) {
      throw new StreamInterruptedError("The model's stream was cut off when the server stopped.");
    }
    try {
      const batch = await stream.take();
      if (batch.metered) this.#open.delete(key);
      return { stream: key, ...batch };
    } catch (error) {
      this.#open.delete(key);
      throw error;
    }
  }

  close(key: string): void {
    this.#open.get(key)?.controller.abort();
    this.#open.delete(key);
  }

  /** Closes one agent's streams, or everyone's. */
  closeFor(agentId: string | undefined): void {
    for (const [key, stream] of this.#open) {
      if (agentId === undefined || stream.agentId === agentId) this.close(key);
    }
  }
}
