import type {
  CreateSessionRequest,
  SearchSessionsRequest,
  Session,
} from "../protocol/resources.js";
import { ChatSession, type ChatSessionOptions } from "./chat-session.js";
import type { AgentClient } from "./client.js";
import type { Hub } from "./live/hub.js";

/** Which session to open: `id`, else what `search` finds, else a new one. */
export interface SessionChoice {
  id?: string;
  search?: SearchSessionsRequest;
  /** Picks among the matches. If it picks none, the first is used. */
  select?: (sessions: Session[]) => Session | null | undefined;
  create?: CreateSessionRequest;
}

export interface OpenChatOptions {
  agentId: string;
  branchId?: string;
  session?: SessionChoice;
}

export class ChatManager {
  /** @internal Use `client.chat`. */
  constructor(
    private readonly client: AgentClient,
    private readonly hub: Hub,
  ) {}

  /** Wraps known ids, with no request. An unused session id becomes a session on first use. */
  session(options: ChatSessionOptions): ChatSession {
    return new ChatSession(this.client, this.hub, options);
  }

  /** Finds or creates a session. It does not connect. */
  async open({ agentId, branchId, session = {} }: OpenChatOptions): Promise<ChatSession> {
    const sessionId = session.id ?? (await this.#findOrCreate(session)).id;
    return this.session({ agentId, sessionId, branchId });
  }

  async #findOrCreate({ search, select, create }: SessionChoice): Promise<Session> {
    const matches = search ? await this.client.searchSessions(search) : [];
    const found = matches.length > 0 ? (select?.(matches) ?? matches[0]) : undefined;
    return found ?? this.client.createSession(create);
  }
}
