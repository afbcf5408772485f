/** `dormer agents` and `dormer rollback`. */
import { agentPath } from "../../client/http/paths.js";
import type { AgentSummary, AgentVersion } from "../../protocol/resources.js";
import { commandLine } from "../installation.js";
import { urlArguments } from "../options.js";
import { formatBytes, printJson, printTable } from "../output.js";
import { type RemoteOptions, request } from "../remote.js";
import { printLine } from "../terminal.js";

export async function listAgents(options: RemoteOptions): Promise<void> {
  const { body: agents } = await request<AgentSummary[]>(options, "GET", "/agents");
  if (options.json) return printJson(agents);
  if (agents.length === 0) {
    const deploy = commandLine("deploy", "my-agent", ...urlArguments(options.url));
    return printLine(process.stderr, `There are no agents. Deploy one: ${deploy}`, "dim");
  }
  const rows = agents.map(({ id, version, updatedAt }) => [id, version, updatedAt]);
  printTable([["AGENT", "VERSION", "UPDATED"], ...rows]);
}

export async function listVersions(agentId: string, options: RemoteOptions): Promise<void> {
  const path = `${agentPath(agentId)}/versions`;
  const { body: versions } = await request<AgentVersion[]>(options, "GET", path);
  if (options.json) return printJson(versions);
  if (versions.length === 0) {
    return printLine(process.stderr, `${agentId} has no deployed versions.`, "dim");
  }
  const rows = versions.map(({ version, deployedAt, sizeBytes, current }) => [
    version,
    deployedAt,
    formatBytes(sizeBytes),
    current ? "current" : "",
  ]);
  printTable([["VERSION", "DEPLOYED", "SIZE"], ...rows]);
}

export async function deleteAgent(agentId: string, options: RemoteOptions): Promise<void> {
  await request(options, "DELETE", agentPath(agentId));
  if (options.json) return printJson({ id: agentId, deleted: true });
  printLine(
    process.stdout,
    `Deleted ${agentId}, with its versions and config. Its conversations stay.`,
  );
}

export async function rollBack(
  agentId: string,
  version: string | undefined,
  options: RemoteOptions,
): Promise<void> {
  const path = `${agentPath(agentId)}/rollback`;
  const { body: agent } = await request<AgentSummary>(options, "POST", path, { version });
  if (options.json) return printJson(agent);
  printLine(process.stdout, `${agent.id} is now on version ${agent.version}.`, "green");
}
