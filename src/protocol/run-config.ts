/** What a client may say about how one turn should run, and the tools it offers. */

export interface RunConfig {
  providerKey?: string;
  modelId?: string;
  providerOptionsJson?: string;
  additionalSystemInstructions?: string;
  chat?: {
    temperature?: number;
    maxOutputTokens?: number;
    topP?: number;
    frequencyPenalty?: number;
    presencePenalty?: number;
  };
  permissionOverrides?: Record<string, boolean>;
  contextOverrides?: Record<string, unknown>;
  coalesceDeltas?: boolean;
  skipTools?: boolean;
  runTimeout?: string;
  clientToolInput?: ClientToolInput;
}

export interface ClientToolInput {
  clientToolHarnesses?: ClientToolHarness[];
  expandedContainers?: string[];
  hiddenTools?: string[];
  context?: ContextItem[];
  state?: unknown;
  metadata?: unknown;
  resetClientState?: boolean;
  executionContext?: Record<string, unknown>;
}

export interface ClientToolHarness {
  name: string;
  tools: ClientToolDefinition[];
  description?: string;
  startCollapsed?: boolean;
  functionResult?: string;
  systemPrompt?: string;
  skills?: ClientSkill[];
}

export interface ClientToolDefinition {
  name: string;
  description: string;
  parametersSchema: Record<string, unknown>;
  requiresPermission?: boolean;
}

export interface ClientSkill {
  name: string;
  description: string;
  functionResult?: string;
  systemPrompt?: string;
  references?: { toolName: string; ToolHarnessName?: string }[];
  documents?: { documentId: string; description: string; content?: string; url?: string }[];
}

export interface ContextItem {
  description: string;
  value: unknown;
  key?: string;
}

export interface ClientToolAugmentation {
  injectToolHarnesses?: ClientToolHarness[];
  removeToolHarnesses?: string[];
  expandToolHarnesses?: string[];
  collapseToolHarnesses?: string[];
  hideTools?: string[];
  showTools?: string[];
  removeContext?: string[];
  addContext?: ContextItem[];
  updateState?: unknown;
  patchState?: unknown;
}

/** A client tool is known by the last dot-separated part of its name. */
export function normalizeClientToolName(name: string): string {
  const trimmed = name.trim();
  return trimmed.slice(trimmed.lastIndexOf(".") + 1);
}
