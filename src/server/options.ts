/** What `startServer` takes and gives. */
import type { ServerLimits } from "../http/access/quotas.js";
import type { OidcOptions } from "../http/access/issuer.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { Environment } from "../protocol/providers.js";
import type { AgentSummary } from "../protocol/resources.js";

export interface LogLine {
  level: LogLevel;
  text: string;
  agentId?: string;
  sessionId?: string;
  branchId?: string;
}

export type Log = (line: LogLine) => void;

export interface ServerOptions {
  /** The folder that holds everything the server stores. With `store`, it holds only caches. */
  data: string;
  /** A `postgres://` URL. All the servers that are given it work as one. It needs a `secret`. */
  store?: string;
  /** Agents' folders, or bundles. */
  agents?: (string | AgentBundle)[];
  /** Encrypts stored secrets. By default `DORMER_SECRET`, or else a file in the data folder. */
  secret?: string;
  /** Gives the variables that set up model providers and the replica. By default the process's own. */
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
  /** Folders that every sandbox's commands may read, such as a Python environment. */
  sandboxFolders?: string[];
  /** `s3://bucket/path`, where Litestream keeps a copy. An empty data folder is restored from it. */
  replica?: string;
  /** The address to listen on. Any but the default, 127.0.0.1, needs `auth`. */
  host?: string;
  /** 0 takes any free port. */
  port?: number;
  /** Gets agents' console output and failures. By default they go to the console. */
  onLog?: Log;
}

export interface DormerServer {
  url: string;
  /** Adds an agent or replaces its code, until the server stops. If that fails, the earlier code keeps serving. */
  deploy(agent: string | AgentBundle): Promise<AgentSummary>;
  /** Gives running turns five seconds. Those that need longer resume at the next start. */
  close(): Promise<void>;
}
