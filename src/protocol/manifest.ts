/** An agent as the build hands it to the server. */

import type { JsonObject } from "./json.js";
import type { SandboxLimits } from "./sandbox.js";
import type { Migration, SqlLimits } from "./sql.js";

export type WhenBusy = "queue" | "reject" | "interrupt";

export interface AgentLimits extends SqlLimits {
  /** Inputs that may wait behind the running turn. */
  queueLength: number;
  /** The state's size as JSON. */
  stateBytes: number;
  /** Messages, events and state changes made in one turn. */
  outputBytes: number;
  /** How long the agent's code may run without waiting for anything. */
  blockingMs: number;
  /** The heap of the process that runs this agent's conversations. */
  memoryMb: number;
  /** The body of one `fetch` request or response. */
  fetchBytes: number;
  /** How long a `fetch` may wait for its response, or for the next part of its body. */
  fetchTimeoutMs: number;
}

export const DEFAULT_LIMITS: AgentLimits = {
  queueLength: 100,
  stateBytes: 32 * 2 ** 20,
  outputBytes: 64 * 2 ** 20,
  blockingMs: 5000,
  memoryMb: 1024,
  fetchBytes: 32 * 2 ** 20,
  fetchTimeoutMs: 120_000,
  cubbyBytes: 2 ** 30,
  queryResultBytes: 16 * 2 ** 20,
  queryTimeoutMs: 5000,
};

export const DEFAULT_IDLE_TIMEOUT_MS = 5 * 60_000;

/** Who shares a cubby. One of a `branch` forks with it; the others have no history. */
export type CubbyScope = "branch" | "user" | "agent";

export interface CubbyManifest {
  alias: string;
  scope: CubbyScope;
  /** In the order they are applied. */
  migrations: Migration[];
}

export interface SettingManifest {
  key: string;
  /** A `secret` is a string that is stored encrypted, and is never read back over the API. */
  type: "string" | "number" | "boolean" | "json" | "secret";
  /** Turns fail until it has a value. */
  required?: boolean;
  /** Users may set it for their own sessions. */
  userWritable?: boolean;
  description?: string;
}

export interface EventManifest {
  /** A JSON Schema for the payload. */
  schema?: JsonObject;
  /** With `"operator"`, users cannot send it. */
  from?: "user" | "operator";
}

export interface McpManifest {
  /** Of a Streamable HTTP server. */
  url: string;
  /** `{key}` in a value stands for that setting, such as a secret. */
  headers?: Record<string, string>;
  /** Offer only these of its tools. */
  tools?: string[];
  /** For all of its tools, or for these. */
  needsApproval?: boolean | string[];
}

/** The parts of a client's run config that widen what it can make the agent do. */
export type GuardedRunConfig = "permissionOverrides" | "additionalSystemInstructions";

/** `dormer.config.ts` with every default filled in. */
export interface AgentManifest {
  id: string;
  version: string;
  /** The defaults of `ctx.config`, which include each declared setting's default. */
  config: JsonObject;
  settings: SettingManifest[];
  cubbies: CubbyManifest[];
  models: Record<string, string>;
  mcp: Record<string, McpManifest>;
  runConfig: { allow: GuardedRunConfig[] };
  /** Absent if the agent does not say, and so may publish any type. */
  publishes?: string[];
  /** Each is another agent's id, a colon, and a type that it publishes. */
  subscribes: string[];
  events: Record<string, EventManifest>;
  /** Origins such as `https://api.example.com`. A host may start with `*.`. */
  fetch: { allow: string[] };
  lifecycle: { idleTimeoutMs: number; whenBusy: WhenBusy };
  limits: AgentLimits;
  sandboxes: SandboxLimits;
}

export interface AgentBundle {
  manifest: AgentManifest;
  /** A script that sets `globalThis.__handlers`. Its stack frames are named `BUNDLE_FILENAME`. */
  code: string;
  /** A source map as JSON, whose sources are the paths to show in stack traces. */
  sourceMap?: string;
}

export const BUNDLE_FILENAME = "agent.bundle.js";

/**
 * A line that a bundle may have. What comes before it may be evaluated once for all instances, with
 * no clock, timers or I/O. What it puts on `globalThis` is then seen by each.
 */
export const PRELUDE_END = "//# end of prelude";
