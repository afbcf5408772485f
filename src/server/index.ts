/** `dormer/server`: the store, the engine, executor processes and HTTP, put together. */
import { isIPv6 } from "node:net";
import { Keys } from "../http/access/keys.js";
import { Tokens } from "../http/access/tokens.js";
import { LogBook } from "../http/log-book.js";
import { DEFAULT_HOST, DEFAULT_PORT } from "../protocol/defaults.js";
import { loadAgent } from "./agents.js";
import { Closers } from "./closers.js";
import { createEngine } from "./engine.js";
import { createHttpServer } from "./http.js";
import { logToConsole } from "./logging.js";
import type { DormerServer, Log, ServerOptions } from "./options.js";
import { createFirstKey } from "./secret.js";
import { openStorage } from "./storage.js";
import { Telemetry } from "./telemetry/telemetry.js";

export type { DormerServer, LogLine, ServerOptions } from "./options.js";

const SHUTDOWN_GRACE_MS = 5000;
const ANY_ADDRESS = ["0.0.0.0", "::"];

export async function startServer(options: ServerOptions): Promise<DormerServer> {
  const closers = new Closers();
  try {
    return await start(options, closers);
  } catch (error) {
    await closers.close();
    throw error;
  }
}

async function start(options: ServerOptions, closers: Closers): Promise<DormerServer> {
  const { port = DEFAULT_PORT, host = DEFAULT_HOST, onLog = logToConsole } = options;
  if (!options.auth && host !== DEFAULT_HOST) {
    throw new Error(`Without auth the server listens only on ${DEFAULT_HOST}. Give it auth: {}.`);
  }
  const logs = new LogBook();
  const log: Log = (line) => {
    // With several nodes it is sent to one of them, and the database may be out of reach.
    logs.add(line).catch(() => {});
    onLog(line);
  };

  const storage = await openStorage(options, log, closers);
  const { store, cluster } = storage;
  const telemetry = new Telemetry(storage, log);
  const engine = createEngine(options, storage, telemetry, log);
  const keys = new Keys(store, options.auth?.adminKey);
  const tokens = new Tokens(engine.services.vault.keyFor("user-tokens"), options.auth?.oidc);
  cluster?.place({ engine, keys, tokens, logs });
  await keys.load();
  if (options.auth && !keys.hasAdmin) await createFirstKey(keys, options.data, log);
  const services = { engine, credentials: { keys, tokens }, logs, monitor: telemetry };
  const http = createHttpServer(options, services, log);
  closers.add(() => http.close());
  closers.add(() => engine.close(SHUTDOWN_GRACE_MS));
  closers.add(async () => cluster?.drain(SHUTDOWN_GRACE_MS));

  for (const agent of options.agents ?? []) await loadAgent(engine, agent);
  await engine.start();
  await cluster?.start(async () => {
    await Promise.all([engine.refresh(), keys.load()]);
    http.endRevokedStreams();
  });
  return {
    url: urlOf(host, await http.listen(port, host)),
    deploy: (agent) => loadAgent(engine, agent),
    close: () => closers.close(),
  };
}

function urlOf(host: string, port: number): string {
  if (ANY_ADDRESS.includes(host)) return urlOf(DEFAULT_HOST, port);
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
