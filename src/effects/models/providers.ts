/** Finds a model by its `provider/model` name. A provider's code is loaded when it is first used. */
import type { EmbeddingModelV4, LanguageModelV4 } from "@ai-sdk/provider";
import { namedError } from "../../protocol/errors.js";
import { type Environment, PROVIDERS, accessTo } from "../../protocol/providers.js";

export interface ModelProviders {
  language(name: string): Promise<LanguageModelV4>;
  embedding(name: string): Promise<EmbeddingModelV4>;
  /** The secrets to keep out of error messages. */
  keys?(): string[];
}

interface Provider {
  languageModel(id: string): LanguageModelV4;
  embeddingModel(id: string): EmbeddingModelV4;
}

/** `environment` is asked at each call, so that a key added to a `.env` file is found. */
export function createProviders(environment: () => Environment): ModelProviders {
  return {
    language: async (name) => (await load(name, environment())).languageModel(idOf(name)),
    embedding: async (name) => (await load(name, environment())).embeddingModel(idOf(name)),
    keys() {
      const variables = environment();
      const names = Object.values(PROVIDERS).flatMap(({ keys }) => keys);
      return names.flatMap((name) => variables[name]?.trim() || []);
    },
  };
}

/** A model's own id may have slashes too. */
function idOf(model: string): string {
  return model.slice(model.indexOf("/") + 1);
}

async function load(model: string, environment: Environment): Promise<Provider> {
  const { name, apiKey, baseURL, hasOwnUrl, missing } = accessTo(model, environment);
  if (missing) {
    const advice = "Set it in the server's environment or its .env file.";
    throw namedError("ModelError", `${model} needs ${missing}. ${advice}`);
  }

  switch (name) {
    case "anthropic": {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      return createAnthropic({ apiKey, baseURL: withVersion(baseURL) });
    }
    case "google":
      return (await import("@ai-sdk/google")).createGoogle({ apiKey, baseURL });
    case "openai": {
      const openai = (await import("@ai-sdk/openai")).createOpenAI({ apiKey, baseURL });
      // Whatever stands in for OpenAI is sure to have Chat Completions, and may lack Responses.
      const languageModel = (id: string): LanguageModelV4 =>
        hasOwnUrl ? openai.chat(id) : openai.responses(id);
      return { languageModel, embeddingModel: (id) => openai.embeddingModel(id) };
    }
    default: {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      const features = { includeUsage: true, supportsStructuredOutputs: true };
      return createOpenAICompatible({ name, apiKey, baseURL: withVersion(baseURL), ...features });
    }
  }
}

/** Anthropic's own SDKs, and most local servers' docs, give the address without its version. */
function withVersion(baseUrl: string): string {
  const trimmed = baseUrl.replace(/\/+$/, "");
  return new URL(trimmed).pathname === "/" ? `${trimmed}/v1` : trimmed;
}
