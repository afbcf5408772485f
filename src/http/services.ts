import type { Engine } from "../engine/engine.js";
import type { AgentSummary } from "../protocol/resources.js";
import type { AccessPolicy } from "./access/policy.js";
import type { Credentials } from "./access/production.js";
import type { Quotas } from "./access/quotas.js";
import type { LiveStreams } from "./live-streams.js";
import type { LogBook } from "./log-book.js";
import type { ReportError } from "./problem.js";
import type { Monitor } from "./routes/operations.js";

/** What routes and WebSockets are served from. */
export interface HttpServices {
  engine: Engine;
  access: AccessPolicy;
  credentials: Credentials;
  quotas: Quotas;
  streams: LiveStreams;
  logs: LogBook;
  monitor: Monitor;
  /** `version` takes the place of the archive's own. */
  deployArchive: (
    archive: Uint8Array,
    version?: string,
  ) => Promise<{ agent: AgentSummary; isNew: boolean }>;
  report: ReportError;
}
