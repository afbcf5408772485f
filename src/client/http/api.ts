/** The server's HTTP resources. Each method is one request. */
import type {
  CreateAgentRequest,
  StoredAgent,
  UpdateAgentRequest,
} from "../../protocol/definitions.js";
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
  ListSessionsOptions,
  SearchSessionsRequest,
  Session,
  SharedState,
  SignedUrl,
  UpdateBranchRequest,
  UpdateSessionRequest,
} from "../../protocol/resources.js";
import type { HttpOptions } from "../config.js";
import { Conversation } from "../conversation/conversation.js";
import type { ConversationMessage } from "../conversation/message.js";
import { createValidationError, nullIfNotFound } from "../errors.js";
import type { AgentEvent } from "../events.js";
import { EvalsApi } from "./evals.js";
import { Http } from "./http.js";
import {
  agentPath,
  branchPath,
  configPath,
  contentPath,
  runPath,
  scopePath,
  sessionPath,
  withQuery,
} from "./paths.js";

export class AgentHttpApi extends EvalsApi {
  protected readonly http: Http;

  constructor(baseUrl: string, options: HttpOptions = {}) {
    super();
    this.http = new Http(baseUrl, options);
  }

  async listSessions(options: ListSessionsOptions = {}): Promise<Session[]> {
    return this.http.get("/sessions", withPlace(options));
  }

  async searchSessions(request: SearchSessionsRequest = {}): Promise<Session[]> {
    return this.http.send("POST", "/sessions/search", withPlace(request));
  }

  async getSession(sessionId: string): Promise<Session | null> {
    return this.#find(sessionPath(sessionId));
  }

  async createSession(request: CreateSessionRequest = {}): Promise<Session> {
    return this.http.send("POST", "/sessions", request);
  }

  async updateSession(sessionId: string, request: UpdateSessionRequest): Promise<Session> {
    return this.http.send("PATCH", sessionPath(sessionId), request);
  }

  async deleteSession(sessionId: string): Promise<void> {
    return this.http.send("DELETE", sessionPath(sessionId));
  }

  async listBranches(sessionId: string): Promise<Branch[]> {
    return this.http.get(`${sessionPath(sessionId)}/branches`);
  }

  async getBranch(sessionId: string, branchId: string): Promise<Branch | null> {
    return this.#find(branchPath(sessionId, branchId));
  }

  async createBranch(
    sessionId: string,
    { agentId, ...request }: CreateBranchRequest & { agentId: string },
  ): Promise<Branch> {
    return this.http.send(
      "POST",
      `${agentPath(agentId)}${sessionPath(sessionId)}/branches`,
      request,
    );
  }

  async forkBranch(
    sessionId: string,
    branchId: string,
    { agentId, ...request }: ForkBranchRequest & { agentId: string },
  ): Promise<ForkedBranch> {
    return this.http.send("POST", `${scopePath({ agentId, sessionId, branchId })}/fork`, request);
  }

  async updateBranch(
    sessionId: string,
    branchId: string,
    request: UpdateBranchRequest,
  ): Promise<Branch> {
    return this.http.send("PATCH", branchPath(sessionId, branchId), request);
  }

  async deleteBranch(
    sessionId: string,
    branchId: string,
    options?: { recursive?: boolean },
  ): Promise<void> {
    return this.http.send("DELETE", withQuery(branchPath(sessionId, branchId), options));
  }

  /** The branches that part at the same message, this one included. */
  async getBranchSiblings(sessionId: string, branchId: string): Promise<Branch[]> {
    return this.http.get(`${branchPath(sessionId, branchId)}/siblings`);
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
    return this.http.get(`${branchPath(sessionId, branchId)}/events`, range);
  }

  async getBranchMessages(sessionId: string, branchId: string): Promise<ConversationMessage[]> {
    const conversation = new Conversation();
    for (const event of await this.getBranchEvents(sessionId, branchId)) conversation.apply(event);
    return [...conversation.messages];
  }

  async getBranchRuns(agentId: string, sessionId: string, branchId: string): Promise<BranchRun[]> {
    return this.http.get(`${scopePath({ agentId, sessionId, branchId })}/runs`);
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
    return this.#find(runPath({ agentId, sessionId, branchId }, runtimeRunId));
  }

  /** The keys of its state that the agent shares. Before any turn, their defaults. */
  async getState<State = JsonObject>(
    agentId: string,
    sessionId: string,
    branchId: string,
  ): Promise<SharedState<State>> {
    return this.http.get(`${scopePath({ agentId, sessionId, branchId })}/state`);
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
    return this.http.get(`${branchPath(sessionId, branchId)}/content`);
  }

  async downloadContent(sessionId: string, branchId: string, contentId: string): Promise<Blob> {
    return this.http.blob(contentPath(sessionId, branchId, contentId));
  }

  async deleteContent(sessionId: string, branchId: string, contentId: string): Promise<void> {
    return this.http.send("DELETE", contentPath(sessionId, branchId, contentId));
  }

  /** An absolute URL that needs no credentials until it expires, as an `<img>` wants. */
  async getContentUrl(sessionId: string, branchId: string, contentId: string): Promise<SignedUrl> {
    const path = `${contentPath(sessionId, branchId, contentId)}/url`;
    const { url, expiresAt } = await this.http.send<SignedUrl>("POST", path);
    return { url: this.http.url(url), expiresAt };
  }

  /** Of one session; or of all, which takes an operator's key. */
  async getConfig(agentId: string, sessionId?: string): Promise<ConfigView> {
    return this.http.get(configPath(agentId, sessionId));
  }

  /** Objects in `changes` merge with those that are set, and `null` unsets. */
  async updateConfig(
    agentId: string,
    changes: JsonObject,
    sessionId?: string,
  ): Promise<ConfigView> {
    return this.http.send("PATCH", configPath(agentId, sessionId), changes);
  }

  async listAgents(): Promise<AgentSummary[]> {
    return this.http.get("/agents");
  }

  async getAgent(agentId: string): Promise<StoredAgent | null> {
    return this.#find(agentPath(agentId));
  }

  /** Makes an agent with no code. The server chooses its id. */
  async createAgent(request: CreateAgentRequest): Promise<StoredAgent> {
    return this.http.send("POST", "/agents", request);
  }

  async updateAgent(agentId: string, request: UpdateAgentRequest): Promise<StoredAgent> {
    return this.http.send("PUT", agentPath(agentId), request);
  }

  async deleteAgent(agentId: string): Promise<void> {
    return this.http.send("DELETE", agentPath(agentId));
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
    return (await this.http.get<T | undefined>(path).catch(nullIfNotFound)) ?? null;
  }
}

/** On the wire, a place in a list is the time that it is sorted by and the session's id. */
function withPlace(query: ListSessionsOptions): object {
  const { after, sortBy } = query;
  return { ...query, after: after && `${after[sortBy ?? "lastActivity"]},${after.id}` };
}
