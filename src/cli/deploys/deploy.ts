/** `dormer deploy`: builds a folder, or takes an archive as it is, and uploads it. */
import { readFile, stat } from "node:fs/promises";
import { withQuery } from "../../client/http/paths.js";
import type { AgentSummary } from "../../protocol/resources.js";
import { formatBytes, printJson, withProgress } from "../output.js";
import { type RemoteOptions, request } from "../remote.js";
import { printLine } from "../terminal.js";

export interface DeployOptions extends RemoteOptions {
  version?: string;
}

export async function runDeploy(source: string, options: DeployOptions): Promise<void> {
  const isFile = (await stat(source).catch(() => undefined))?.isFile();
  const archive = isFile
    ? await readFile(source)
    : await withProgress(`Building ${source}`, packFolder(source));

  const path = withQuery("/deployments", { version: options.version });
  const { status, body: agent } = await withProgress(
    `Sending ${formatBytes(archive.length)} to ${options.url}, and waiting for it to load`,
    request<AgentSummary>(options, "POST", path, archive),
  );
  if (options.json) return printJson(agent);
  const outcome =
    status === 201
      ? `Deployed ${agent.id} ${agent.version} to ${options.url}`
      : `${agent.id} ${agent.version} was already there, unchanged, and is the current version.`;
  printLine(process.stdout, outcome, "green");
}

async function packFolder(folder: string): Promise<Uint8Array> {
  const [{ loadBundle }, { toArchive }] = await Promise.all([
    import("../toolchain/load.js"),
    import("../../build/archives/pack.js"),
  ]);
  return toArchive(await loadBundle(folder));
}
