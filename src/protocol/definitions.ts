/** Agents with no code. */
import type { GuardedRunConfig, McpManifest, SettingManifest } from "./manifest.js";
import type { AgentSummary, Metadata } from "./resources.js";

export interface ProviderChoice {
  providerKey: string;
  modelName?: string;
}

/** Other keys are stored and given back, and have no effect. */
export interface DefinitionConfig {
  name?: string;
  systemInstructions?: string;
  /** After this many model calls in a turn, the user is asked whether to go on. */
  maxAgenticIterations?: number;
  provider?: ProviderChoice;
  /** Another place for `provider`. */
  clients?: { chat?: ProviderChoice };
  /** The servers of `mcp` whose tools to offer. By default all. */
  toolkits?: { name: string }[];
  /** These three are as in `dormer.config.ts`. */
  mcp?: Record<string, McpManifest>;
  settings?: SettingManifest[];
  runConfig?: { allow: GuardedRunConfig[] };
  [key: string]: unknown;
}

export interface CreateAgentRequest {
  name: string;
  config: DefinitionConfig;
  metadata?: Metadata;
}

export interface UpdateAgentRequest {
  config: DefinitionConfig;
}

export interface StoredAgent extends AgentSummary {
  /** Only for operators. Empty for an agent that has code. */
  config?: DefinitionConfig;
}
