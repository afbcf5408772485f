/** The model providers, and the environment variables that set each up. */

export interface ProviderSetup {
  /** The first that is set gives the key. */
  keys: string[];
  needsKey: boolean;
  url: string;
  /** Empty if the variable must be set. */
  defaultUrl: string;
}

function compatible(prefix: string, defaultUrl: string): ProviderSetup {
  return { keys: [`${prefix}_API_KEY`], needsKey: false, url: `${prefix}_BASE_URL`, defaultUrl };
}

export const PROVIDERS = {
  anthropic: { ...compatible("ANTHROPIC", "https://api.anthropic.com/v1"), needsKey: true },
  openai: { ...compatible("OPENAI", "https://api.openai.com/v1"), needsKey: true },
  google: {
    keys: ["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"],
    needsKey: true,
    url: "GOOGLE_GENERATIVE_AI_BASE_URL",
    defaultUrl: "https://generativelanguage.googleapis.com/v1beta",
  },
  ollama: compatible("OLLAMA", "http://127.0.0.1:11434/v1"),
  llamacpp: compatible("LLAMACPP", "http://127.0.0.1:8080/v1"),
  vllm: compatible("VLLM", "http://127.0.0.1:8000/v1"),
  "openai-compatible": compatible("OPENAI_COMPATIBLE", ""),
} satisfies Record<string, ProviderSetup>;

export type ProviderName = keyof typeof PROVIDERS;

export type Environment = Record<string, string | undefined>;

export interface ProviderAccess {
  name: ProviderName;
  apiKey: string | undefined;
  baseURL: string;
  hasOwnUrl: boolean;
  /** What the environment lacks, worded to follow "needs". */
  missing: string | undefined;
}

/** How the provider of a `provider/model` is reached. */
export function accessTo(model: string, environment: Environment): ProviderAccess {
  const name = model.split("/")[0] as ProviderName;
  const { keys, url, defaultUrl, needsKey } = PROVIDERS[name];
  const apiKey = keys.map((variable) => environment[variable]?.trim()).find(Boolean);
  const ownUrl = environment[url]?.trim();
  const baseURL = ownUrl || defaultUrl;
  let missing: string | undefined;
  if (needsKey && !apiKey) missing = keys[0];
  else if (!/^https?:\/\//.test(baseURL) || !URL.canParse(baseURL)) {
    missing = `${url} to be an http or https URL`;
  }
  return { name, apiKey, baseURL, hasOwnUrl: Boolean(ownUrl), missing };
}

/** Why `name` is not `provider/model` with a known provider, if it is not. */
export function modelNameProblem(name: string): string | undefined {
  const provider = /^([^/]+)\/.+/.exec(name)?.[1];
  if (provider !== undefined && Object.hasOwn(PROVIDERS, provider)) return undefined;
  return `must be "provider/model", where the provider is one of ${Object.keys(PROVIDERS).join(", ")}`;
}
