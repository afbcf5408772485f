/** Makes the engine that runs on real processes, a real clock and the real network. */
import path from "node:path";
import { bundleDefinition } from "../build/defined-agent.js";
import { createProviders } from "../effects/models/providers.js";
import { Engine } from "../engine/engine.js";
import type { Observer } from "../engine/observer.js";
import { startExecutorProcess } from "../executor/process.js";
import { systemClock } from "../protocol/clock.js";
import { LocalSandboxHost } from "../sandbox/host.js";
import { cachedIn } from "../sql/hosts.js";
import { startSqlHostProcess } from "../sql/index.js";
import { toLogLine } from "./logging.js";
import type { Log, ServerOptions } from "./options.js";
import { loadSecret } from "./secret.js";
import type { Storage } from "./storage.js";
import { staggered } from "./staggered-starts.js";

export function createEngine(
  options: ServerOptions,
  { store, cluster }: Storage,
  observer: Observer,
  log: Log,
): Engine {
  const engine: Engine = new Engine({
    store,
    observer,
    clock: systemClock,
    startExecutor: staggered(startExecutorProcess),
    sqlHosts: cachedIn(path.resolve(options.data, "cache", "cubbies"), startSqlHostProcess),
    sandboxHost: new LocalSandboxHost({
      cacheFolder: path.resolve(options.data, "cache", "sandboxes"),
      data: options.data,
      readOnly: options.sandboxFolders,
      warn: (text) => log({ level: "warn", text }),
    }),
    ...loadSecret(options, log),
    providers: createProviders(() => options.env?.() ?? process.env),
    bundleDefinition,
    feeds: cluster?.feeds,
    keepSession: cluster && ((sessionId) => cluster.keepSession(sessionId)),
    async fetch(url, init) {
      // The node may have been paused since the commit that allowed this.
      await cluster?.confirm();
      return fetch(url, init);
    },
    report: (entry) => log(toLogLine(engine, entry)),
  });
  return engine;
}
