/** Finds a model by its `provider/model` name. A provider's code is loaded when it is first used. */
import type { EmbeddingModelV3, LanguageModelV3 } from "@ai-sdk/provider";
import { namedError } from "../../protocol/errors.js";
import { PROVIDERS, type ProviderName } from "../../protocol/providers.js";

export interface ModelProviders {
  language(name: string): Promise<LanguageModelV3>;
  embedding(name: string): Promise<EmbeddingModelV3>;
}

export type Environment = Record<string, string | undefined>;

interface Provider {
  languageModel(id: string): LanguageModelV3;
  embeddingModel(id: string): EmbeddingModelV3;
}

/** `environment` is asked at each call, so that a key added to a `.env` file is found. */
export function createProviders(environment: () => Environment): ModelProviders {
  const find = async (name: string): Promise<[Provider, string]> => {
    const slash = name.indexOf("/");
    return [
      await load(name.slice(0, slash) as ProviderName, name, environment()),
      name.slice(slash + 1),
    ];
  };
  return {
    language: (name) => find(name).then(([provider, id]) => provider.languageModel(id)),
    embedding: (name) => find(name).then(([provider, id]) => provider.embeddingModel(id)),
  };
}

async function load(
  name: ProviderName,
  model: string,
  environment: Environment,
): Promise<Provider> {
  const { keys, url, defaultUrl, needsKey } = PROVIDERS[name];
  const apiKey = keys.map((variable) => environment[variable]).find(Boolean);
  const givenUrl = environment[url] || undefined;
  const baseURL = givenUrl ?? defaultUrl;
  const missing = needsKey && !apiKey ? keys[0] : !baseURL && url;
  if (missing) {
    const message = `${model} needs ${missing}. Set it in the server's environment or its .env file.`;
    throw namedError("ModelError", message);
  }

  switch (name) {
    case "anthropic":
      // Anthropic's own SDKs take the address without its version.
      return (await import("@ai-sdk/anthropic")).createAnthropic({
        apiKey,
        baseURL: withVersion(baseURL),
      });
    case "google":
      return (await import("@ai-sdk/google")).createGoogleGenerativeAI({ apiKey, baseURL });
    case "openai": {
      const openai = (await import("@ai-sdk/openai")).createOpenAI({ apiKey, baseURL });
      // Whatever stands in for OpenAI is sure to have Chat Completions, and may lack Responses.
      const languageModel = (id: string): LanguageModelV3 =>
        givenUrl ? openai.chat(id) : openai.responses(id);
      return { languageModel, embeddingModel: (id) => openai.embeddingModel(id) };
    }
    default: {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      const features = { includeUsage: true, supportsStructuredOutputs: true };
      return createOpenAICompatible({ name, apiKey, baseURL: withVersion(baseURL), ...features });
    }
  }
}

function withVersion(baseUrl: string): string {
  const trimmed = baseUrl.replace(/\/+$/, "");
  return new URL(trimmed).pathname === "/" ? `${trimmed}/v1` : trimmed;
}
