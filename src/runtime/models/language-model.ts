/** A model in the shape that the AI SDK takes, whose calls are journalled and metered. */
import type { ModelOptions, StreamPart } from "../../protocol/models.js";
import type { ModelHandle } from "../../sdk/models.js";
import type { Gateway, ModelStream } from "./gateway.js";
import { toPrompt } from "./prompt.js";

type LanguageModel = ModelHandle["languageModel"];
type CallOptions = Parameters<LanguageModel["doStream"]>[0];

export function createLanguageModel(gateway: Gateway, alias: string): LanguageModel {
  return {
    specificationVersion: "v4",
    provider: "dormer",
    modelId: alias,
    // The provider reads a URL itself. Otherwise the AI SDK would fetch it, which agents may not.
    supportedUrls: { "*/*": [/^https?:\/\//] },
    async doGenerate(options) {
      const generating = gateway.generate(alias, toOptions(options));
      return (await unlessAborted(generating, options.abortSignal)).result;
    },
    async doStream(options) {
      const { abortSignal } = options;
      const opening = gateway.stream(alias, toOptions(options));
      const stream = opening.then((opened) => toReadable(opened, abortSignal));
      return { stream: await unlessAborted(stream, abortSignal) };
    },
  };
}

function toOptions({ abortSignal, headers: _, prompt, ...options }: CallOptions): ModelOptions {
  abortSignal?.throwIfAborted();
  return { ...options, prompt: toPrompt(prompt) };
}

function toReadable(stream: ModelStream, signal?: AbortSignal): ReadableStream<StreamPart> {
  const parts = stream.parts();
  return new ReadableStream({
    async pull(controller) {
      try {
        const { done, value } = await unlessAborted(parts.next(), signal);
        if (done) controller.close();
        else controller.enqueue(value);
      } catch (error) {
        stream.close();
        throw error;
      }
    },
    cancel: () => stream.close(),
  });
}

function unlessAborted<Value>(work: Promise<Value>, signal?: AbortSignal): Promise<Value> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
