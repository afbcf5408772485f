/** `dormer/server`: the store, the engine, executor processes and HTTP, put together. */
import { isIPv6 } from "node:net";
import { LogBook } from "../http/log-book.js";
import { DEFAULT_HOST, DEFAULT_PORT } from "../protocol/defaults.js";
import { loadAgent } from "./agents.js";
import { Closers } from "./closers.js";
import { createEngine } from "./engine.js";
import { createHttpServer } from "./http.js";
import { logToConsole } from "./logging.js";
import type { DormerServer, Log, ServerOptions } from "./options.js";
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
    logs.add(line);
    onLog(line);
  };

  const storage = await openStorage(options, log, closers);
  const telemetry = new Telemetry(storage, log);
  const engine = createEngine(options, storage.store, telemetry, log);
  const http = await createHttpServer(options, { engine, logs, monitor: telemetry }, log);
  closers.add(() => http.close());
  closers.add(() => engine.close(SHUTDOWN_GRACE_MS));

  for (const agent of options.agents ?? []) await loadAgent(engine, agent);
  await engine.start();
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
