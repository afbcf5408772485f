/** A model in the shape that the AI SDK takes, whose calls are journalled and metered. */
import type { ModelOptions, StreamPart } from "../../protocol/models.js";
import type { ModelHandle } from "../../sdk/models.js";
import type { Gateway } from "./gateway.js";
import { toPrompt } from "./prompt.js";

type LanguageModel = ModelHandle["languageModel"];
type CallOptions = Parameters<LanguageModel["doStream"]>[0];

export function createLanguageModel(gateway: Gateway, alias: string): LanguageModel {
  return {
    specificationVersion: "v3",
    provider: "dormer",
    modelId: alias,
    // The provider reads a URL itself. Otherwise the AI SDK would fetch it, which agents may not.
    supportedUrls: { "*/*": [/^https?:\/\//] },
    doGenerate: async (options) => (await gateway.generate(alias, toOptions(options))).result,
    async doStream(options) {
      const parts = await gateway.stream(alias, toOptions(options));
      const source: UnderlyingDefaultSource<StreamPart> = {
        async pull(controller) {
          if (options.abortSignal?.aborted) await parts.throw(options.abortSignal.reason);
          const { done, value } = await parts.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
        cancel: () => void parts.return(undefined as never).catch(() => {}),
      };
      return { stream: new ReadableStream(source) };
    },
  };
}

function toOptions({ abortSignal, headers: _, prompt, ...options }: CallOptions): ModelOptions {
  abortSignal?.throwIfAborted();
  return { ...options, prompt: toPrompt(prompt) };
}
