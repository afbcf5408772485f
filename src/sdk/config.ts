/** `dormer/config`: the shape of `dormer.config.ts`. */
import type { Duration } from "../protocol/duration.js";
import type { AgentLimits, WhenBusy } from "../protocol/manifest.js";

export type { Duration };

export interface SettingDeclaration {
  key: string;
  type: "string" | "number" | "boolean" | "json";
  required?: boolean;
  default?: unknown;
  description?: string;
}

export interface AgentConfig {
  /** The agent's name in URLs. By default, the name in `package.json` without its scope. */
  id?: string;
  /** By default, the version in `package.json`. */
  version?: string;
  /** The file whose default export is the agent. By default `src/index.ts`. */
  entry?: string;
  /** Defaults for `ctx.config`. */
  config?: Record<string, unknown>;
  settings?: readonly SettingDeclaration[];
  /** The origins that `fetch` may reach, such as `"https://api.example.com"`. None by default. */
  fetch?: { allow: readonly string[] };
  /** The event types that the agent passes to `ctx.publish`. */
  publishes?: readonly string[];
  lifecycle?: {
    /** How long an instance stays awake without input. 5 minutes by default. */
    idleTimeout?: Duration;
    /** What an input does while a turn is running. By default it waits in the queue. */
    whenBusy?: WhenBusy;
  };
  limits?: Partial<AgentLimits>;
}

/** Returns its argument, keeping its literal types. */
export function defineAgent<const Config extends AgentConfig>(config: Config): Config {
  return config;
}
