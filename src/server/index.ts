/** `dormer/server`: the store, the engine, executor processes and HTTP, put together. */
import path from "node:path";
import { AgentLoadError } from "../build/build-error.js";
import { buildAgent } from "../build/build.js";
import { mapStack } from "../build/stack.js";
import { type Environment, createProviders } from "../effects/models/providers.js";
import { BundleLoadError } from "../engine/agents/deployments.js";
import { errorText } from "../engine/agents/instance.js";
import { Engine } from "../engine/engine.js";
import { startExecutorProcess } from "../executor/process.js";
import { developmentAccess } from "../http/access.js";
import { HttpServer } from "../http/http-server.js";
import { systemClock } from "../protocol/clock.js";
import { DEFAULT_PORT } from "../protocol/defaults.js";
import { describeError } from "../protocol/errors.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { AgentSummary } from "../protocol/resources.js";
import { cachedIn } from "../sql/hosts.js";
import { startSqlHostProcess } from "../sql/index.js";
import { openSqliteStore } from "../store/sqlite/index.js";
import { loadSecret } from "./secret.js";

const HOST = "127.0.0.1";
const SHUTDOWN_GRACE_MS = 5000;

export interface LogLine {
  level: LogLevel;
  text: string;
  agentId?: string;
  sessionId?: string;
  branchId?: string;
}

export interface ServerOptions {
  /** The folder that holds everything the server stores. */
  data: string;
  /** Agents' folders, or bundles. */
  agents?: (string | AgentBundle)[];
  /** Encrypts stored secrets. By default `DORMER_SECRET`, or else a file in the data folder. */
  secret?: string;
  /** Gives the variables that set up model providers. By default the process's own. */
  env?: () => Environment;
  /** 0 takes any free port. */
  port?: number;
  /** Gets agents' console output and failures. By default they go to the console. */
  onLog?: (line: LogLine) => void;
}

export interface DormerServer {
  url: string;
  /** Adds an agent or replaces its code. If that fails, the earlier code keeps serving. */
  deploy(agent: string | AgentBundle): Promise<AgentSummary>;
  /** Gives running turns five seconds. Those that need longer resume at the next start. */
  close(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<DormerServer> {
  const { onLog = logToConsole, port = DEFAULT_PORT } = options;
  const store = await openSqliteStore({ directory: options.data });
  let secret: string;
  try {
    secret = loadSecret(options.data, options.secret ?? process.env.DORMER_SECRET);
  } catch (error) {
    await store.close();
    throw error;
  }
  const engine = new Engine({
    store,
    clock: systemClock,
    startExecutor: startExecutorProcess,
    sqlHosts: cachedIn(path.resolve(options.data, "cache", "cubbies"), startSqlHostProcess),
    secret,
    providers: createProviders(() => options.env?.() ?? process.env),
    fetch: (url, init) => fetch(url, init),
    report: ({ bundle, text, ...rest }) =>
      onLog({
        ...rest,
        agentId: bundle?.manifest.id,
        text: bundle ? mapStack(text, bundle) : text,
      }),
  });
  const http = new HttpServer({
    engine,
    access: developmentAccess,
    report: (error) => onLog({ level: "error", text: errorText(describeError(error)) }),
  });

  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= (async () => {
      await engine.close(SHUTDOWN_GRACE_MS);
      await http.close();
      await store.close();
    })());

  try {
    for (const agent of options.agents ?? []) await deploy(engine, agent);
    const url = `http://${HOST}:${await http.listen(port, HOST)}`;
    await engine.start();
    return { url, deploy: (agent) => deploy(engine, agent), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function deploy(engine: Engine, agent: string | AgentBundle): Promise<AgentSummary> {
  const bundle = typeof agent === "string" ? (await buildAgent(agent)).bundle : agent;
  try {
    return await engine.deploy(bundle);
  } catch (error) {
    if (!(error instanceof BundleLoadError)) throw error;
    const detail = mapStack(errorText(error.detail), bundle);
    throw new AgentLoadError(bundle.manifest.id, detail);
  }
}

function logToConsole({ level, text, agentId = "dormer" }: LogLine): void {
  console[level]("[%s] %s", agentId, text);
}
