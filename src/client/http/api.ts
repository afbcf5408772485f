/** The server's HTTP resources. Each method is one request. */
import type {
  CreateAgentRequest,
  StoredAgent,
  UpdateAgentRequest,
} from "../../protocol/definitions.js";
import type { RespondResult } from "../../protocol/inputs.js";
import type { JsonObject } from "../../protocol/json.js";
import type {
  AgentSummary,
  Branch,
  BranchRun,
  ConfigView,
  Content,
  CreateBranchRequest,
  CreateSessionRequest,
  EventRange,
  ForkBranchRequest,
  ForkedBranch,
  ListRequestsOptions,
  ListSessionsOptions,
  ReviewDecision,
  ReviewRequest,
  SearchSessionsRequest,
  Session,
  SharedState,
  SignedUrl,
  UpdateBranchRequest,
  UpdateSessionRequest,
} from "../../protocol/resources.js";
import type { HttpOptions } from "../config.js";
import { Conversation } from "../conversation/conversation.js";
import type { ConversationMessage } from "../conversation/transcript.js";
import { createValidationError, nullIfNotFound } from "../errors.js";
import type { AgentEvent } from "../events.js";
import { Http, toJson } from "./http.js";
import { OperatorApi } from "./operator.js";
import {
  agentPath,
  branchPath,
  configPath,
  contentPath,
  scopePath,
  segment,
  sessionPath,
  withQuery,
} from "./paths.js";

export class AgentHttpApi extends OperatorApi {
  protected readonly http: Http;

  constructor(baseUrl: string, options: HttpOptions = {}) {
    super();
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

  async createBranch(
    sessionId: string,
    { agentId, ...request }: CreateBranchRequest & { agentId: string },
  ): Promise<Branch> {
    return this.#write("POST", `${agentPath(agentId)}${sessionPath(sessionId)}/branches`, request);
  }

  async forkBranch(
    sessionId: string,
    branchId: string,
    { agentId, ...request }: ForkBranchRequest & { agentId: string },
  ): Promise<ForkedBranch> {
    return this.#write("POST", `${scopePath({ agentId, sessionId, branchId })}/fork`, request);
  }

  async updateBranch(
    sessionId: string,
    branchId: string,
    request: UpdateBranchRequest,
  ): Promise<Branch> {
    return this.#write("PATCH", branchPath(sessionId, branchId), request);
  }

  async deleteBranch(
    sessionId: string,
    branchId: string,
    options?: { recursive?: boolean },
  ): Promise<void> {
    return this.#write("DELETE", withQuery(branchPath(sessionId, branchId), options));
  }

  /** The branches that part at the same message, this one included. */
  async getBranchSiblings(sessionId: string, branchId: string): Promise<Branch[]> {
    return this.http.json(`${branchPath(sessionId, branchId)}/siblings`);
  }

  getNextSibling(sessionId: string, branchId: string): Promise<Branch | null> {
    return this.#sibling(sessionId, branchId, "nextSiblingId");
  }

  getPreviousSibling(sessionId: string, branchId: string): Promise<Branch | null> {
    return this.#sibling(sessionId, branchId, "previousSiblingId");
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

  /** Its name is the one given, else the `File`'s, else `upload`. */
  async uploadContent(
    sessionId: string,
    branchId: string,
    file: Blob,
    name?: string,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<Content> {
    if (!(file instanceof Blob)) throw createValidationError("Upload a File or a Blob.");
    const body = new FormData();
    body.set("file", file, name || (file as File).name || "upload");
    const path = `${branchPath(sessionId, branchId)}/content`;
    return this.http.json(path, { method: "POST", body, signal });
  }

  async listContent(sessionId: string, branchId: string): Promise<Content[]> {
    return this.http.json(`${branchPath(sessionId, branchId)}/content`);
  }

  async downloadContent(sessionId: string, branchId: string, contentId: string): Promise<Blob> {
    return this.http.blob(contentPath(sessionId, branchId, contentId));
  }

  async deleteContent(sessionId: string, branchId: string, contentId: string): Promise<void> {
    return this.#write("DELETE", contentPath(sessionId, branchId, contentId));
  }

  /** An absolute URL that needs no credentials until it expires, as an `<img>` wants. */
  async getContentUrl(sessionId: string, branchId: string, contentId: string): Promise<SignedUrl> {
    const path = `${contentPath(sessionId, branchId, contentId)}/url`;
    const { url, expiresAt } = await this.#write<SignedUrl>("POST", path);
    return { url: this.http.absoluteUrl(url), expiresAt };
  }

  /** Of one session; or of all, which takes an operator's key. */
  async getConfig(agentId: string, sessionId?: string): Promise<ConfigView> {
    return this.http.json(configPath(agentId, sessionId));
  }

  /** Objects in `changes` merge with those that are set, and `null` unsets. */
  async updateConfig(
    agentId: string,
    changes: JsonObject,
    sessionId?: string,
  ): Promise<ConfigView> {
    return this.#write("PATCH", configPath(agentId, sessionId), changes);
  }

  async listAgents(): Promise<AgentSummary[]> {
    return this.http.json("/agents");
  }

  async getAgent(agentId: string): Promise<StoredAgent | null> {
    return this.#find(agentPath(agentId));
  }

  /** Makes an agent with no code. The server chooses its id. */
  async createAgent(request: CreateAgentRequest): Promise<StoredAgent> {
    return this.#write("POST", "/agents", request);
  }

  async updateAgent(agentId: string, request: UpdateAgentRequest): Promise<StoredAgent> {
    return this.#write("PUT", agentPath(agentId), request);
  }

  async deleteAgent(agentId: string): Promise<void> {
    return this.#write("DELETE", agentPath(agentId));
  }

  /** The reviews that wait for a decision. */
  async listRequests(options?: ListRequestsOptions): Promise<ReviewRequest[]> {
    return this.http.json(withQuery("/requests", options));
  }

  async decideReview(requestId: string, decision: ReviewDecision): Promise<RespondResult> {
    return this.#write("POST", `/requests${segment("requestId", requestId)}/decision`, decision);
  }

  async #sibling(
    sessionId: string,
    branchId: string,
    side: "nextSiblingId" | "previousSiblingId",
  ): Promise<Branch | null> {
    const siblingId = (await this.getBranch(sessionId, branchId))?.[side];
    return siblingId ? this.getBranch(sessionId, siblingId) : null;
  }

  async #find<T>(path: string): Promise<T | null> {
    return (await this.http.json<T | undefined>(path).catch(nullIfNotFound)) ?? null;
  }

  #write<T>(method: string, path: string, body?: object): Promise<T> {
    return this.http.json(path, { method, body: body && toJson(body) });
  }
}
