import type { Fetch } from "../effects/fetch.js";
import type { ModelProviders } from "../effects/models/providers.js";
import type { Clock } from "../protocol/clock.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { SandboxHost } from "../protocol/sandbox.js";
import type { Store } from "../store/store.js";
import type { Deployments } from "./agents/deployments.js";
import type { ExecutorPool } from "./agents/executor-pool.js";
import type { ConfigStore } from "./config/config-store.js";
import type { Vault } from "./config/vault.js";
import type { Cubbies } from "./cubbies/cubbies.js";
import type { Feeds } from "./live/feeds.js";
import type { Committer } from "./log/committer.js";
import type { Metering } from "./models/metering.js";
import type { Observer } from "./observer.js";

/** A line from an agent's `console`, a failure of its code, or the server's own trouble. */
export interface LogEntry {
  level: LogLevel;
  text: string;
  sessionId?: string;
  branchId?: string;
  /** The code that stack frames in `text` refer to. */
  bundle?: AgentBundle;
}

/** The engine's parts that every branch shares. */
export interface Services {
  readonly store: Store;
  readonly clock: Clock;
  readonly fetch: Fetch;
  readonly committer: Committer;
  readonly deployments: Deployments;
  readonly executors: ExecutorPool;
  readonly feeds: Feeds;
  readonly cubbies: Cubbies;
  readonly sandboxHost: SandboxHost;
  readonly config: ConfigStore;
  readonly vault: Vault;
  readonly providers: ModelProviders;
  readonly metering: Metering;
  readonly observer?: Observer;
  /** With several nodes: keeps the session on this one until the result is called. */
  readonly keepSession?: (sessionId: string) => () => void;
  /** Names this run of the server in the logs that it writes. */
  generation: string;
  /** `about` is the same for each try at a scope, so that tests can make runs repeat. */
  newSeed(about: string): string;
  report(entry: LogEntry): void;
}
