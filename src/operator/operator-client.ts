import type { CubbySummary, QueryResult, StateAt, TurnTiming } from "../protocol/inspection.js";
import type {
  AgentSummary,
  AgentVersion,
  ListRequestsOptions,
  LogRecord,
  ReviewDecision,
  ReviewRequest,
} from "../protocol/resources.js";
import type { RespondResult } from "../protocol/inputs.js";
import { type Scope, agentPath, scopePath, segment } from "../client/http/paths.js";
import { SandboxesApi } from "./sandboxes.js";

export interface LogQuery {
  agentId?: string;
  sessionId?: string;
  /** The `id` of a line. Without it, the last `limit` lines. */
  after?: number;
  limit?: number;
}

/** An `AgentClient` that can also look into agents and the server, which mostly takes a key. */
export class OperatorClient extends SandboxesApi {
  /** The whole state just after the event numbered `at`, or else now. */
  async getStateAt(scope: Scope, at?: number): Promise<StateAt> {
    return this.http.get(`${scopePath(scope)}/state/whole`, { at });
  }

  /** Newest first. For the next page, `before` is the last one's `firstSequenceNumber`. */
  async getTurns(scope: Scope, page?: { before?: number; limit?: number }): Promise<TurnTiming[]> {
    return this.http.get(`${scopePath(scope)}/turns`, page);
  }

  async listCubbies(agentId: string): Promise<CubbySummary[]> {
    return this.http.get(`${agentPath(agentId)}/cubbies`);
  }

  /** A statement that could write is refused. */
  async queryCubby(scope: Scope, alias: string, sql: string): Promise<QueryResult> {
    const path = `${scopePath(scope)}/cubbies${segment("alias", alias)}/query`;
    return this.http.send("POST", path, { sql });
  }

  /** Oldest first. */
  async listVersions(agentId: string): Promise<AgentVersion[]> {
    return this.http.get(`${agentPath(agentId)}/versions`);
  }

  /** To the version named, or else to the one before the current. */
  async rollBack(agentId: string, version?: string): Promise<AgentSummary> {
    return this.http.send("POST", `${agentPath(agentId)}/rollback`, { version });
  }

  /** The reviews that wait for a decision. */
  async listRequests(options?: ListRequestsOptions): Promise<ReviewRequest[]> {
    return this.http.get("/requests", options);
  }

  async decideReview(requestId: string, decision: ReviewDecision): Promise<RespondResult> {
    return this.http.send("POST", `/requests${segment("requestId", requestId)}/decision`, decision);
  }

  async getLogs(query?: LogQuery): Promise<LogRecord[]> {
    return this.http.get("/logs", query);
  }
}
