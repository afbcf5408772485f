/** The tools that this client can run, and how their results become responses. */
import type { ToolResultContent } from "../../protocol/content.js";
import type { ClientToolInvokeResponse } from "../../protocol/inputs.js";
import { isRecord } from "../../protocol/json.js";
import {
  normalizeClientToolName,
  type ClientToolDefinition,
  type ClientToolHarness,
  type RunConfig,
} from "../../protocol/run-config.js";
import { createValidationError, messageOf } from "../errors.js";
import type { ClientToolInvokeRequest } from "../events.js";
import {
  createErrorResponse,
  createExpandedToolHarness,
  createJsonResponse,
  createSuccessResponse,
  createTextResponse,
} from "./builders.js";

/** Holds the tools that were registered one by one. */
const DEFAULT_HARNESS = "client";
const ANY_TOOL = "*";

/** Returns, or resolves with, a string, a JSON value, `ToolResultContent[]` or a whole response. */
export type ClientToolHandler = (request: ClientToolInvokeRequest) => unknown;

export type ClientToolOptions = Partial<Omit<ClientToolDefinition, "name">>;

interface Tool {
  handler: ClientToolHandler;
  definition: ClientToolDefinition;
  harness: ClientToolHarness;
}

export class ClientToolRegistry {
  readonly #tools = new Map<string, Tool>();
  readonly #defaultHarness = createExpandedToolHarness(DEFAULT_HARNESS, []);
  #fallback: ClientToolHandler | undefined;

  constructor(private readonly onChange?: () => void) {}

  /** The names that the server may call here. `*` stands for any, and means there is a fallback. */
  get names(): string[] {
    return [...this.#tools.keys(), ...(this.#fallback ? [ANY_TOOL] : [])];
  }

  get capabilities(): string[] {
    return [...this.#tools.keys()].map((name) => `client-tool:${name}`);
  }

  /** Each harness, with those of its tools that are still registered under it. */
  get clientToolHarnesses(): ClientToolHarness[] {
    const harnesses = new Map<string, ClientToolHarness>();
    for (const { harness, definition } of this.#tools.values()) {
      const tools = harnesses.get(harness.name)?.tools ?? [];
      tools.push(definition);
      harnesses.set(harness.name, { ...harness, tools });
    }
    return [...harnesses.values()];
  }

  /** A model needs `options` to know what the tool is for and which arguments it takes. */
  register(name: string, handler: ClientToolHandler, options: ClientToolOptions = {}): this {
    const key = keyOf(name);
    const { description = key, parametersSchema = { type: "object", properties: {} } } = options;
    const definition = { ...options, name: key, description, parametersSchema };
    this.#tools.set(key, { handler, definition, harness: this.#defaultHarness });
    return this.#changed();
  }

  /** Replaces any earlier harness of the same name. */
  registerToolHarness(harness: ClientToolHarness, handler: ClientToolHandler): this {
    const added = harness.tools.map((definition) => [keyOf(definition.name), definition] as const);
    for (const [key, tool] of this.#tools) {
      const isReplaced = tool.harness.name === harness.name;
      if (isReplaced && tool.harness !== this.#defaultHarness) this.#tools.delete(key);
    }
    for (const [key, definition] of added) this.#tools.set(key, { handler, definition, harness });
    return this.#changed();
  }

  registerFallback(handler: ClientToolHandler): this {
    this.#fallback = handler;
    return this.#changed();
  }

  unregister(name: string): this {
    this.#tools.delete(normalizeClientToolName(name));
    return this.#changed();
  }

  unregisterFallback(): this {
    this.#fallback = undefined;
    return this.#changed();
  }

  clear(): void {
    this.#tools.clear();
    this.unregisterFallback();
  }

  canHandle(name: string): boolean {
    return this.#handlerOf(name) !== undefined;
  }

  /** Runs the tool. A missing or throwing handler gives a response too, so this never rejects. */
  async handleInvoke(request: ClientToolInvokeRequest): Promise<ClientToolInvokeResponse> {
    const { requestId, toolName } = request;
    const handler = this.#handlerOf(toolName);
    if (!handler) return createErrorResponse(requestId, `This client has no tool "${toolName}".`);
    try {
      return toResponse(requestId, await handler(request));
    } catch (error) {
      return createErrorResponse(requestId, messageOf(error));
    }
  }

  #handlerOf(name: string): ClientToolHandler | undefined {
    return this.#tools.get(normalizeClientToolName(name))?.handler ?? this.#fallback;
  }

  #changed(): this {
    this.onChange?.();
    return this;
  }
}

/** Adds `registered` to a run's config. The caller's own harnesses and tools win. */
export function withHarnesses(
  runConfig: RunConfig | undefined,
  registered: ClientToolHarness[],
): RunConfig | undefined {
  if (registered.length === 0) return runConfig;
  const nameOf = (tool: ClientToolDefinition): string => normalizeClientToolName(tool.name);
  const own = runConfig?.clientToolInput?.clientToolHarnesses ?? [];
  const ownTools = new Set(own.flatMap((harness) => harness.tools.map(nameOf)));
  const added = registered
    .filter((harness) => !own.some(({ name }) => name === harness.name))
    .map((harness) => ({
      ...harness,
      tools: harness.tools.filter((tool) => !ownTools.has(nameOf(tool))),
    }))
    .filter((harness) => harness.tools.length > 0);
  const clientToolHarnesses = [...own, ...added];
  return { ...runConfig, clientToolInput: { ...runConfig?.clientToolInput, clientToolHarnesses } };
}

function keyOf(name: string): string {
  const key = normalizeClientToolName(name);
  // The server is told of the names as one comma-separated list.
  if (key === "" || key === ANY_TOOL || key.includes(",")) {
    throw createValidationError(`"${name}" cannot name a tool. Use letters, digits, _ and -.`);
  }
  return key;
}

function toResponse(requestId: string, result: unknown): ClientToolInvokeResponse {
  if (isRecord(result) && "requestId" in result && "success" in result && "content" in result) {
    return { ...result, type: "CLIENT_TOOL_INVOKE_RESPONSE" } as ClientToolInvokeResponse;
  }
  if (typeof result === "string") return createTextResponse(requestId, result);
  // An empty array is more likely a search that found nothing than a result with no parts.
  if (Array.isArray(result) && result.length > 0 && result.every(isToolResultContent)) {
    return createSuccessResponse(requestId, result);
  }
  return createJsonResponse(requestId, result);
}

function isToolResultContent(item: unknown): item is ToolResultContent {
  if (!isRecord(item)) return false;
  if (item.type === "text") return typeof item.text === "string";
  if (item.type === "binary") return typeof item.mimeType === "string";
  return item.type === "json" && "value" in item;
}
