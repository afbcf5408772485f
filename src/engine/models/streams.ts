/** The model streams that an agent's own code reads, a batch of parts at a time. */
import { StreamInterruptedError } from "../../protocol/errors.js";
import type { Metered, ModelOptions, StreamBatch, StreamPart } from "../../protocol/models.js";
import type { Performance } from "../door/performance.js";
import { ModelCaller } from "./model-call.js";

/** These come before the model has said anything, so a call may still be tried again after them. */
const PRELIMINARY: StreamPart["type"][] = ["stream-start", "response-metadata"];

class OpenStream {
  readonly controller = new AbortController();
  parts: StreamPart[] = [];
  wasRead = false;
  ending: { metered: Metered } | { error: unknown } | undefined;
  wake: (() => void) | undefined;

  constructor(readonly agentId: string) {}
}

export class ModelStreams {
  readonly #open = new Map<string, OpenStream>();

  get isAnyOpen(): boolean {
    return this.#open.size > 0;
  }

  open(performance: Performance, alias: string, options: ModelOptions): Promise<StreamBatch> {
    const { key, instance, signal } = performance;
    const stream = new OpenStream(instance.agentId);
    const caller = new ModelCaller(
      performance,
      alias,
      AbortSignal.any([signal, stream.controller.signal]),
    );
    this.#open.set(key, stream);
    const streaming = caller.stream(options, {
      onPart(part) {
        // Its timestamp would not survive JSON.
        stream.parts.push(
          part.type === "response-metadata" ? { ...part, timestamp: undefined } : part,
        );
        if (!PRELIMINARY.includes(part.type) && part.type !== "finish") stream.wake?.();
      },
      retract() {
        if (!stream.wasRead) stream.parts = [];
        return !stream.wasRead;
      },
    });
    void streaming
      .then(
        (metered) => ({ metered }),
        (error: unknown) => ({ error }),
      )
      .then((ending) => {
        stream.ending = ending;
        stream.wake?.();
      });
    return this.read(key);
  }

  async read(key: string): Promise<StreamBatch> {
    const stream = this.#open.get(key);
    if (!stream)
      throw new StreamInterruptedError("The model's stream was cut off when the server stopped.");
    while (
      !stream.ending &&
      (stream.parts.length === 0 || (!stream.wasRead && !hasContent(stream)))
    ) {
      await new Promise<void>((resolve) => (stream.wake = resolve));
    }
    const { ending, parts, wasRead } = stream;
    if (ending && "error" in ending && (parts.length === 0 || (!wasRead && !hasContent(stream)))) {
      this.#open.delete(key);
      throw wasRead ? new StreamInterruptedError((ending.error as Error).message) : ending.error;
    }
    stream.parts = [];
    stream.wasRead = true;
    if (!ending || "error" in ending) return { stream: key, parts };
    this.#open.delete(key);
    return { stream: key, parts, metered: ending.metered };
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

function hasContent({ parts }: OpenStream): boolean {
  return parts.some(({ type }) => !PRELIMINARY.includes(type));
}
