/** The server's HTTP resources. Each method is one request. */
import type { RespondResult } from "../../protocol/inputs.js";
import type { JsonObject } from "../../protocol/json.js";
import type {
  AgentSummary,
  Branch,
  BranchRun,
  CreateSessionRequest,
  EventRange,
  ListRequestsOptions,
  ListSessionsOptions,
  ReviewDecision,
  ReviewRequest,
  SearchSessionsRequest,
  Session,
  SharedState,
  UpdateSessionRequest,
} from "../../protocol/resources.js";
import type { HttpOptions } from "../config.js";
import { Conversation } from "../conversation/conversation.js";
import type { ConversationMessage } from "../conversation/transcript.js";
import { nullIfNotFound } from "../errors.js";
import type { AgentEvent } from "../events.js";
import { Http, toJson } from "./http.js";
import { agentPath, branchPath, scopePath, segment, sessionPath, withQuery } from "./paths.js";

export class AgentHttpApi {
  protected readonly http: Http;

  constructor(baseUrl: string, options: HttpOptions = {}) {
    this.http = new Http(baseUrl, options);
  }

  async listSessions(options?: ListSessionsOptions): Promise<Session[]> {
    return this.http.json(withQuery("/sessions", options));
  }

  async searchSessions(request: SearchSessionsRequest = {}): Promise<Session[]> {
    return this.#write("POST", "/sessions/search", request);
  }

  async getSession(sessionId: string): Promise<Session | null> {
    return this.#find(sessionPath(sessionId));
  }

  async createSession(request: CreateSessionRequest = {}): Promise<Session> {
    return this.#write("POST", "/sessions", request);
  }

  async updateSession(sessionId: string, request: UpdateSessionRequest): Promise<Session> {
    return this.#write("PATCH", sessionPath(sessionId), request);
  }

  async deleteSession(sessionId: string): Promise<void> {
    return this.#write("DELETE", sessionPath(sessionId));
  }

  async listBranches(sessionId: string): Promise<Branch[]> {
    return this.http.json(`${sessionPath(sessionId)}/branches`);
  }

  async getBranch(sessionId: string, branchId: string): Promise<Branch | null> {
    return this.#find(branchPath(sessionId, branchId));
  }

  /** Without a range, the whole log. */
  async getBranchEvents(
    sessionId: string,
    branchId: string,
    range?: EventRange,
  ): Promise<AgentEvent[]> {
    return this.http.json(withQuery(`${branchPath(sessionId, branchId)}/events`, range));
  }

  async getBranchMessages(sessionId: string, branchId: string): Promise<ConversationMessage[]> {
    const conversation = new Conversation();
    for (const event of await this.getBranchEvents(sessionId, branchId)) conversation.apply(event);
    return [...conversation.messages];
  }

  async getBranchRuns(agentId: string, sessionId: string, branchId: string): Promise<BranchRun[]> {
    return this.http.json(`${scopePath({ agentId, sessionId, branchId })}/runs`);
  }

  async getActiveBranchRun(
    agentId: string,
    sessionId: string,
    branchId: string,
  ): Promise<BranchRun | null> {
    return this.getBranchRun(agentId, sessionId, branchId, "active");
  }

  async getBranchRun(
    agentId: string,
    sessionId: string,
    branchId: string,
    runtimeRunId: string,
  ): Promise<BranchRun | null> {
    const run = segment("runtimeRunId", runtimeRunId);
    return this.#find(`${scopePath({ agentId, sessionId, branchId })}/runs${run}`);
  }

  /** The keys of its state that the agent shares. Before any turn, their defaults. */
  async getState<State = JsonObject>(
    agentId: string,
    sessionId: string,
    branchId: string,
  ): Promise<SharedState<State>> {
    return this.http.json(`${scopePath({ agentId, sessionId, branchId })}/state`);
  }

  async listAgents(): Promise<AgentSummary[]> {
    return this.http.json("/agents");
  }

  async getAgent(agentId: string): Promise<AgentSummary | null> {
    return this.#find(agentPath(agentId));
  }

  /** The reviews that wait for a decision. */
  async listRequests(options?: ListRequestsOptions): Promise<ReviewRequest[]> {
    return this.http.json(withQuery("/requests", options));
  }

  async decideReview(requestId: string, decision: ReviewDecision): Promise<RespondResult> {
    return this.#write("POST", `/requests${segment("requestId", requestId)}/decision`, decision);
  }

  async #find<T>(path: string): Promise<T | null> {
    return (await this.http.json<T | undefined>(path).catch(nullIfNotFound)) ?? null;
  }

  #write<T>(method: string, path: string, body?: object): Promise<T> {
    return this.http.json(path, { method, body: body && toJson(body) });
  }
}
