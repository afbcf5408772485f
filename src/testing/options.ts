import type { ClientToolHandler } from "../client/tools/registry.js";
import type { AgentDefinition } from "../runtime/index.js";
import type { AgentConfig } from "../sdk/config.js";
import type { FetchStandIn } from "./fetch-stand-in.js";
import type { ModelScript } from "./models/script.js";

export interface SessionOptions {
  id?: string;
  userId?: string;
  metadata?: Record<string, unknown>;
}

export interface TestAgentOptions {
  /** The default export of `dormer.config.ts`. */
  config?: AgentConfig;
  /** Where the paths in `config` start from. By default the working directory. */
  folder?: string | URL;
  /** What an operator would set with `dormer config`, secrets included. */
  settings?: Record<string, unknown>;
  /** More agents on the same server: folders, or each with its own config. */
  others?: (
    string | URL | { agent: AgentDefinition; config: AgentConfig; folder?: string | URL }
  )[];
  session?: SessionOptions;
  /** Answers the agent's requests. Without it, they fail as if nothing were listening. */
  fetch?: FetchStandIn;
  /** What each model replies, by alias. The config need not declare them. */
  models?: Record<string, ModelScript>;
  /** Stand-ins for the tools of the user's client, by name. */
  tools?: Record<string, ClientToolHandler>;
  /** Folders that sandboxes' commands may read, as an operator would give them. */
  sandboxFolders?: string[];
  /** Where the fake clock starts. By default at the start of 2030, UTC. */
  now?: Date | number;
  /** The agent's random values follow from it. */
  seed?: string | number;
  /**
   * The clock moves by itself through the agent's timers that are shorter than this, such as the
   * pauses between tokens, unless a question is open. 1,000 by default; 0 turns it off.
   */
  skipWaitsUnderMs?: number;
}
