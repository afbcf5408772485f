/** An agent's calls to the MCP servers that it declares. */
import { type McpTarget, callMcpTool, listMcpTools, mcpOutcomeUnknown } from "../../effects/mcp.js";
import type { McpResult, McpTool, ModelCall } from "../../protocol/models.js";
import type { Deployment } from "../agents/deployments.js";
import { settingsOf } from "../config/layers.js";
import type { Performance } from "../door/performance.js";

const LIST_LIFE_MS = 60_000;

/** Only the last listing of each server, since one with other headers may be another user's. */
const listings = new WeakMap<
  Deployment,
  Map<string, { headers: string; until: number; tools: McpTool[] }>
>();

export async function listTools(server: string, performance: Performance): Promise<McpTool[]> {
  const { deployment, branch } = performance.instance;
  const target = targetOf(server, performance);
  const known = listings.get(deployment) ?? new Map<string, never>();
  listings.set(deployment, known);
  const headers = JSON.stringify(target.headers);
  const now = branch.services.clock.now();
  const last = known.get(server);
  if (last?.headers === headers && last.until > now) return last.tools;

  await branch.log.flushed();
  const tools = await listMcpTools(target);
  listings.get(deployment)!.set(server, { headers, until: now + LIST_LIFE_MS, tools });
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
  return callMcpTool(target, call.name, call.arguments);
}

function targetOf(name: string, { instance, signal }: Performance): McpTarget {
  const { branch, deployment } = instance;
  const { mcp, limits } = deployment.manifest;
  if (!Object.hasOwn(mcp, name))
    throw new TypeError(`There is no MCP server "${name}" in dormer.config.ts.`);
  const server = mcp[name]!;
  const { config, secrets } = branch.configFor(deployment);
  const settings = settingsOf(deployment.manifest, config, secrets);
  const fill = (text: string): string =>
    text.replace(/\{([^{}]+)\}/g, (_, key: string) => {
      const value = settings[key];
      if (typeof value === "string") return value;
      throw new TypeError(
        `The MCP server "${name}" needs the setting "${key}", which has no value.`,
      );
    });
  const headers = Object.fromEntries(
    Object.entries(server.headers ?? {}).map(([header, text]) => [header, fill(text)]),
  );
  const limited = AbortSignal.any([signal, AbortSignal.timeout(limits.fetchTimeoutMs)]);
  return { name, server, headers, fetch: branch.services.fetch, signal: limited };
}
