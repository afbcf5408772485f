/** `dormer dev`: serves agents' folders until it is told to stop, and reloads them as they change. */
import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentLoadError } from "../../build/build-error.js";
import { requireAgentFolder } from "../../build/project.js";
import { type DormerServer, startServer } from "../../server/index.js";
import { environmentWithFiles } from "../env-file.js";
import { commandLine } from "../installation.js";
import { signalToStop } from "../signals.js";
import { DevAgent } from "./dev-agent.js";
import { printLog, printReady, printStopping } from "./report.js";

const POLL_MS = 100;

export interface DevOptions {
  port: number;
  data: string;
  sandboxFolders?: string[];
}

export async function runDev(given: string[], options: DevOptions): Promise<void> {
  const folders = [...new Set(given.map((folder) => path.resolve(folder)))];
  folders.forEach(requireAgentFolder);

  const agents = folders.map((folder) => new DevAgent(folder));
  await Promise.all(agents.map((agent) => agent.buildFirst()));
  for (const agent of agents.toReversed()) agent.requireOwnId(agents);

  // Not sooner: Ctrl-C also ends the bundler, and the server must not start without its agents.
  let isStopping = false;
  void signalToStop().then(() => {
    printStopping();
    isStopping = true;
  });
  const server = await start(agents, options).catch((error: NodeJS.ErrnoException) => {
    throw explain(error, given, options);
  });
  try {
    const ids = agents.flatMap((agent) => agent.id ?? []);
    printReady(server.url, options.data, ids);
    while (!isStopping) {
      for (const agent of agents) await agent.reloadIfChanged(server, agents);
      await sleep(POLL_MS);
    }
  } finally {
    await server.close();
  }
}

/** The server gets its agents as it starts, because work that it recovers needs them at once. */
async function start(agents: DevAgent[], options: DevOptions): Promise<DormerServer> {
  await createDataFolder(options.data);
  try {
    const bundles = agents.flatMap((agent) => agent.bundle ?? []);
    const env = environmentWithFiles([".", ...agents.map(({ folder }) => folder)]);
    return await startServer({ ...options, agents: bundles, env, onLog: printLog });
  } catch (error) {
    if (!(error instanceof AgentLoadError)) throw error;
    agents.find(({ id }) => id === error.agentId)!.withdraw(error);
    return start(agents, options);
  }
}

/** A folder that is already there may hold the user's own files, so Git is not told to ignore it. */
async function createDataFolder(folder: string): Promise<void> {
  const created = await mkdir(folder, { recursive: true, mode: 0o700 });
  if (created) await writeFile(path.join(folder, ".gitignore"), "*\n");
}

function explain(error: NodeJS.ErrnoException, folders: string[], options: DevOptions): Error {
  const retry = (port: number, data: string): string =>
    commandLine("dev", ...folders, "--port", String(port), "--data", data);

  if (error.syscall === "listen") {
    const problem = error.code === "EADDRINUSE" ? "is in use" : `cannot be used (${error.code})`;
    return new Error(
      `Port ${options.port} ${problem}. To take any free one:\n  ${retry(0, options.data)}`,
    );
  }
  if (error.path !== undefined) {
    return new Error(
      `The data folder ${options.data} cannot be used (${error.message}). Name another:\n` +
        `  ${retry(options.port, "dormer-data")}`,
    );
  }
  return error;
}
