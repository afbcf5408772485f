/** Sessions and the listing of their branches, each reachable only by its owner or an operator. */
import { orderedId } from "../protocol/ids.js";
import type {
  Branch,
  CreateSessionRequest,
  ListSessionsOptions,
  Metadata,
  SearchSessionsRequest,
  Session,
} from "../protocol/resources.js";
import { type BranchRow, type SessionRow, metadataText } from "../store/store.js";
import type { Branches } from "./branches.js";
import { type Principal, mayReach } from "./principal.js";
import { Refusal, branchNotFound, sessionNotFound } from "./refusal.js";
import type { Services } from "./services.js";
import { isoTime } from "./time.js";

export const MAIN_BRANCH = "main";
const DEFAULT_PAGE = 50;
const MAX_METADATA_BYTES = 64 * 1024;

export class Sessions {
  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
  ) {}

  async create(principal: Principal, request: CreateSessionRequest): Promise<Session> {
    const id = request.sessionId ?? crypto.randomUUID();
    const row = await this.createIfNew(principal, id, request.metadata);
    if (row) return toSession(row);
    throw new Refusal("SessionExists", `The session id "${id}" is taken. Choose another, or none.`);
  }

  async createIfNew(
    { caller }: Principal,
    id: string,
    metadata: Metadata = {},
  ): Promise<SessionRow | undefined> {
    const { store, clock } = this.services;
    const now = clock.now();
    const row = {
      id,
      userId: caller.id,
      createdAt: now,
      lastActivity: now,
      metadata: merge({}, metadata),
    };
    const isNew = await store.createSession(row, { key: orderedId(), id: MAIN_BRANCH });
    return isNew ? row : undefined;
  }

  async get(principal: Principal, id: string): Promise<Session> {
    return toSession(await this.#require(principal, id));
  }

  async search(
    { caller, isOperator }: Principal,
    query: SearchSessionsRequest & ListSessionsOptions,
  ): Promise<Session[]> {
    const terms = Object.entries(query.metadata ?? {}).map(([key, value]) => [
      key,
      metadataText(value),
    ]);
    const rows = await this.services.store.searchSessions({
      userId: isOperator ? undefined : caller.id,
      metadata: Object.fromEntries(terms) as Record<string, string>,
      sortBy: query.sortBy ?? "lastActivity",
      sortDirection: query.sortDirection ?? "desc",
      offset: query.offset ?? 0,
      limit: query.limit ?? DEFAULT_PAGE,
    });
    return rows.map(toSession);
  }

  async update(principal: Principal, id: string, changes: Metadata): Promise<Session> {
    const { store, clock } = this.services;
    await this.#require(principal, id);
    const row = await store.updateSession(id, clock.now(), (current) => merge(current, changes));
    if (!row) throw sessionNotFound(id);
    this.branches.sessionChanged(row);
    return toSession(row);
  }

  async delete(principal: Principal, id: string): Promise<void> {
    const { store, feeds } = this.services;
    await this.#require(principal, id);
    const why = new Refusal("SessionNotFound", `The session "${id}" was deleted.`);
    await this.branches.evict(id, why, async () => {
      const branches = await store.listBranches(id);
      await store.deleteSession(id);
      for (const { key } of branches) feeds.close(key, why);
    });
  }

  async listBranches(principal: Principal, id: string): Promise<Branch[]> {
    await this.#require(principal, id);
    return (await this.services.store.listBranches(id)).map(toBranch);
  }

  async getBranch(principal: Principal, id: string, branchId: string): Promise<Branch> {
    return toBranch(await this.requireBranch(principal, id, branchId));
  }

  async requireBranch(principal: Principal, id: string, branchId: string): Promise<BranchRow> {
    await this.#require(principal, id);
    const row = await this.services.store.getBranch(id, branchId);
    if (!row) throw branchNotFound(id, branchId);
    return row;
  }

  async #require(principal: Principal, id: string): Promise<SessionRow> {
    const row = await this.services.store.getSession(id);
    if (!row || !mayReach(principal, row)) throw sessionNotFound(id);
    return row;
  }
}

/** A shallow merge, in which `null` deletes a key. */
function merge(current: Metadata, changes: Metadata): Metadata {
  const entries = Object.entries({ ...current, ...changes });
  const merged = Object.fromEntries(entries.filter(([, value]) => value !== null));
  if (JSON.stringify(merged).length <= MAX_METADATA_BYTES) return merged;
  throw new Refusal(
    "InvalidInput",
    `A session's metadata may be ${MAX_METADATA_BYTES} bytes at most. Keep more in agent state.`,
  );
}

function toSession({ id, userId, createdAt, lastActivity, metadata }: SessionRow): Session {
  return {
    id,
    userId,
    createdAt: isoTime(createdAt),
    lastActivity: isoTime(lastActivity),
    metadata,
  };
}

function toBranch(row: BranchRow): Branch {
  return {
    id: row.id,
    sessionId: row.sessionId,
    name: row.id,
    createdAt: isoTime(row.createdAt),
    lastActivity: isoTime(row.lastActivity),
    messageCount: row.messageCount,
    sequenceNumber: row.head.sequence,
    siblingIndex: 0,
    totalSiblings: 1,
    isOriginal: true,
    childBranches: [],
    totalForks: 0,
  };
}
