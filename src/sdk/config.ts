/** `dormer/config`: the shape of `dormer.config.ts`. */
import type { Duration } from "../protocol/duration.js";
import type {
  AgentLimits,
  CubbyScope,
  GuardedRunConfig,
  McpManifest,
  SettingManifest,
  WhenBusy,
} from "../protocol/manifest.js";
import type { SandboxLimits } from "../protocol/sandbox.js";

export type { Duration };

export interface SettingDeclaration extends SettingManifest {
  default?: unknown;
}

export interface CubbyDeclaration {
  alias: string;
  /** A folder of `.sql` files, applied in the order of the numbers that their names start with. */
  migrations?: string;
  /** By default each branch has its own, which forks with it. */
  scope?: CubbyScope;
}

export interface EventDeclaration {
  /** A JSON Schema, or a schema that can give one, such as Zod's. Payloads must match it. */
  schema?: object;
  /** With `"operator"`, users cannot send it. */
  from?: "user" | "operator";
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
  cubbies?: readonly CubbyDeclaration[];
  /** Aliases for `ctx.models` and `ctx.reply`, each with its `provider/model`. */
  models?: Readonly<Record<string, string>>;
  /** Remote MCP servers, whose tools `ctx.reply` offers. */
  mcp?: Readonly<Record<string, McpManifest>>;
  /** What a client's run config may change besides sampling and the choice among `models`. */
  runConfig?: { allow: readonly GuardedRunConfig[] };
  settings?: readonly SettingDeclaration[];
  /** The origins that `fetch` may reach, such as `"https://api.example.com"`. None by default. */
  fetch?: { allow: readonly string[] };
  /** The event types that the agent passes to `ctx.publish`. */
  publishes?: readonly string[];
  /** Other agents' events to receive as inputs, each as `"agent:type"`. */
  subscribes?: readonly string[];
  events?: Readonly<Record<string, EventDeclaration>>;
  lifecycle?: {
    /** How long an instance stays awake without input. 5 minutes by default. */
    idleTimeout?: Duration;
    /** What an input does while a turn is running. By default it waits in the queue. */
    whenBusy?: WhenBusy;
  };
  limits?: Partial<AgentLimits>;
  /** The limits of each of `ctx.sandboxes`, and of the commands in them. */
  sandboxes?: Partial<SandboxLimits>;
}

/** Returns its argument, keeping its literal types. */
export function defineAgent<const Config extends AgentConfig>(config: Config): Config {
  return config;
}
