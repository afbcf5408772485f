/** An agent's calls to the MCP servers that it declares. */
import { type McpTarget, callMcpTool, listMcpTools, mcpOutcomeUnknown } from "../../effects/mcp.js";
import type { McpManifest } from "../../protocol/manifest.js";
import type { McpResult, McpTool, ModelCall } from "../../protocol/models.js";
import { settingsOf } from "../config/layers.js";
import type { Performance } from "../door/performance.js";

const LIST_LIFE_MS = 60_000;

interface Listing {
  /** A listing made with other headers may be another user's. */
  headers: string;
  until: number;
  tools: McpTool[];
}

/** The last listing of each server that a deployment declares. */
const listings = new WeakMap<McpManifest, Listing>();

export async function listTools(server: string, performance: Performance): Promise<McpTool[]> {
  const { log, services } = performance.instance.branch;
  const target = targetOf(server, performance);
  const headers = JSON.stringify(target.headers);
  const now = services.clock.now();
  const last = listings.get(target.server);
  if (last?.headers === headers && last.until > now) return last.tools;

  await log.flushed();
  const tools = await listMcpTools(target);
  listings.set(target.server, { headers, until: now + LIST_LIFE_MS, tools });
  return tools;
}

export async function callTool(
  call: Extract<ModelCall, { kind: "mcp.call" }>,
  performance: Performance,
): Promise<McpResult> {
  const target = targetOf(call.server, performance);
  if (target.server.tools?.includes(call.name) === false) {
    throw new TypeError(`"${call.name}" is not among the tools declared for "${call.server}".`);
  }
  if (performance.wasCut) throw mcpOutcomeUnknown(call.server, call.name);
  performance.checkWrite();
  performance.noteWrite();
  await performance.instance.branch.log.flushed();
  const listed = (await listTools(call.server, performance)).find(({ name }) => name === call.name);
  const tool = listed ?? { name: call.name, inputSchema: { type: "object" } };
  return callMcpTool(target, tool, call.arguments);
}

function targetOf(name: string, { instance, signal }: Performance): McpTarget {
  const { branch, deployment } = instance;
  const { mcp, limits } = deployment.manifest;
  if (!Object.hasOwn(mcp, name)) {
    throw new TypeError(`There is no MCP server "${name}" in dormer.config.ts.`);
  }
  const server = mcp[name]!;
  const { config, secrets } = branch.configFor(deployment);
  const settings = settingsOf(deployment.manifest, config, secrets);
  const used: string[] = [];
  const valueOf = (_placeholder: string, key: string): string => {
    const value = settings[key];
    if (typeof value !== "string") {
      throw new TypeError(
        `The MCP server "${name}" needs the setting "${key}", which has no value.`,
      );
    }
    used.push(value);
    return value;
  };
  const headers: Record<string, string> = {};
  for (const [header, text] of Object.entries(server.headers ?? {})) {
    headers[header] = text.replace(/\{([^{}]+)\}/g, valueOf);
  }
  const { fetch, clock } = branch.services;
  const timeoutMs = limits.fetchTimeoutMs;
  return { name, server, headers, secrets: used, fetch, clock, signal, timeoutMs };
}
