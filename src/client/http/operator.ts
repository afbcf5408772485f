/** The methods of `AgentHttpApi` for looking into agents and the server. Each takes a key. */
import type { CubbySummary, QueryResult, StateAt, TurnTiming } from "../../protocol/inspection.js";
import type { AgentSummary, AgentVersion, LogRecord } from "../../protocol/resources.js";
import { toJson } from "./http.js";
import { type Scope, agentPath, scopePath, segment, withQuery } from "./paths.js";
import { SandboxesApi } from "./sandboxes.js";

export interface LogQuery {
  agentId?: string;
  sessionId?: string;
  /** The `id` of a line. Without it, the last `limit` lines. */
  after?: number;
  limit?: number;
}

export abstract class OperatorApi extends SandboxesApi {
  /** The whole state just after the event numbered `at`, or else now. */
  async getStateAt(scope: Scope, at?: number): Promise<StateAt> {
    return this.http.json(withQuery(`${scopePath(scope)}/state/whole`, { at }));
  }

  /** Newest first. For the next page, `before` is the last one's `firstSequenceNumber`. */
  async getTurns(scope: Scope, page?: { before?: number; limit?: number }): Promise<TurnTiming[]> {
    return this.http.json(withQuery(`${scopePath(scope)}/turns`, page));
  }

  async listCubbies(agentId: string): Promise<CubbySummary[]> {
    return this.http.json(`${agentPath(agentId)}/cubbies`);
  }

  /** A statement that could write is refused. */
  async queryCubby(scope: Scope, alias: string, sql: string): Promise<QueryResult> {
    const path = `${scopePath(scope)}/cubbies${segment("alias", alias)}/query`;
    return this.http.json(path, { method: "POST", body: toJson({ sql }) });
  }

  /** Oldest first. */
  async listVersions(agentId: string): Promise<AgentVersion[]> {
    return this.http.json(`${agentPath(agentId)}/versions`);
  }

  /** To the version named, or else to the one before the current. */
  async rollBack(agentId: string, version?: string): Promise<AgentSummary> {
    const request = { method: "POST", body: toJson({ version }) };
    return this.http.json(`${agentPath(agentId)}/rollback`, request);
  }

  async getLogs(query?: LogQuery): Promise<LogRecord[]> {
    return this.http.json(withQuery("/logs", query));
  }
}
