/** `dormer/server`: the store, the engine, executor processes and HTTP, put together. */
import path from "node:path";
import { bundleDefinition } from "../build/defined-agent.js";
import { mapStack } from "../build/stack.js";
import { type Environment, createProviders } from "../effects/models/providers.js";
import { errorText } from "../engine/agents/instance.js";
import { Engine } from "../engine/engine.js";
import { startExecutorProcess } from "../executor/process.js";
import { developmentAccess } from "../http/access/development.js";
import { Keys } from "../http/access/keys.js";
import { productionAccess } from "../http/access/production.js";
import { DEFAULT_SERVER_LIMITS, Quotas, type ServerLimits } from "../http/access/quotas.js";
import { type OidcOptions, Tokens } from "../http/access/tokens.js";
import { HttpServer } from "../http/http-server.js";
import { LogBook } from "../http/log-book.js";
import { systemClock } from "../protocol/clock.js";
import { DEFAULT_PORT } from "../protocol/defaults.js";
import { describeError } from "../protocol/errors.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { AgentSummary } from "../protocol/resources.js";
import { cachedIn } from "../sql/hosts.js";
import { startSqlHostProcess } from "../sql/index.js";
import { openSqliteStore } from "../store/sqlite/index.js";
import { deployArchive, loadAgent } from "./agents.js";
import { createFirstKey, loadSecret } from "./secret.js";

const LOOPBACK = "127.0.0.1";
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
  /** With it, every request needs credentials, as under `dormer serve`. Without it, none does. */
  auth?: {
    /** A full operator key. With none here or stored, one is made, in `admin.key` in `data`. */
    adminKey?: string;
    oidc?: OidcOptions;
    /** The origins whose pages may call the server. */
    cors?: string[];
  };
  limits?: Partial<ServerLimits>;
  /** The address to listen on. Any but the default, 127.0.0.1, needs `auth`. */
  host?: string;
  /** 0 takes any free port. */
  port?: number;
  /** Gets agents' console output and failures. By default they go to the console. */
  onLog?: (line: LogLine) => void;
}

export interface DormerServer {
  url: string;
  /** Adds an agent or replaces its code, until the server stops. If that fails, the earlier code keeps serving. */
  deploy(agent: string | AgentBundle): Promise<AgentSummary>;
  /** Gives running turns five seconds. Those that need longer resume at the next start. */
  close(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<DormerServer> {
  const { port = DEFAULT_PORT, host = LOOPBACK } = options;
  if (!options.auth && host !== LOOPBACK) {
    throw new Error(`Without auth the server listens only on ${LOOPBACK}. Give it auth: {}.`);
  }
  const logs = new LogBook();
  const onLog = (line: LogLine): void => {
    logs.add(line);
    (options.onLog ?? logToConsole)(line);
  };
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
    bundleDefinition,
    fetch: (url, init) => fetch(url, init),
    report: ({ bundle, text, ...rest }) =>
      onLog({
        ...rest,
        agentId: bundle?.manifest.id,
        text: bundle ? mapStack(text, bundle) : text,
      }),
  });
  const credentials = {
    keys: new Keys(store, options.auth?.adminKey),
    tokens: new Tokens(engine.services.vault.keyFor("user-tokens"), options.auth?.oidc),
  };
  const http = new HttpServer({
    engine,
    credentials,
    logs,
    access: options.auth
      ? productionAccess(credentials, options.auth.cors ?? [])
      : developmentAccess,
    quotas: new Quotas({ ...DEFAULT_SERVER_LIMITS, ...options.limits }),
    deployArchive: (archive, version) => deployArchive(engine, archive, version),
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
    for (const agent of options.agents ?? []) await loadAgent(engine, agent);
    await credentials.keys.load();
    if (options.auth && !credentials.keys.hasAdmin)
      await createFirstKey(credentials.keys, options.data, onLog);
    await engine.start();
    const name =
      host === "0.0.0.0" || host === "::" ? LOOPBACK : host.includes(":") ? `[${host}]` : host;
    const url = `http://${name}:${await http.listen(port, host)}`;
    return { url, deploy: (agent) => loadAgent(engine, agent), close };
  } catch (error) {
    await close();
    throw error;
  }
}

function logToConsole({ level, text, agentId = "dormer" }: LogLine): void {
  console[level]("[%s] %s", agentId, text);
}
