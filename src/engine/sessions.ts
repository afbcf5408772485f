/** Sessions, each reachable only by its owner or an operator. */
import { orderedId } from "../protocol/ids.js";
import type { CreateSessionRequest, Metadata, Session } from "../protocol/resources.js";
import {
  type BranchRow,
  type SessionQuery,
  type SessionRow,
  metadataText,
} from "../store/store.js";
import type { Branch } from "./branch.js";
import type { Branches } from "./branches.js";
import type { BranchAddress } from "./conversations.js";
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
    const { userId = principal.caller.id } = request;
    if (userId !== principal.caller.id && !principal.isOperator) {
      throw new Refusal("Forbidden", "Only an operator may create a session for another user.");
    }
    const owner = { ...principal, caller: { ...principal.caller, id: userId } };
    const row = await this.createIfNew(owner, id, request.metadata);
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
      metadata: mergeMetadata({}, metadata),
    };
    const isNew = await store.createSession(row, { key: orderedId(), id: MAIN_BRANCH });
    return isNew ? row : undefined;
  }

  async get(principal: Principal, id: string): Promise<Session> {
    return toSession(await this.#require(principal, id));
  }

  async search(
    { caller, isOperator }: Principal,
    query: Partial<Omit<SessionQuery, "userId" | "metadata">> & { metadata?: Metadata },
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
      after: query.after,
      offset: query.offset ?? 0,
      limit: query.limit ?? DEFAULT_PAGE,
    });
    return rows.map(toSession);
  }

  async update(principal: Principal, id: string, changes: Metadata): Promise<Session> {
    const { store, clock } = this.services;
    await this.#require(principal, id);
    const row = await store.updateSession(id, clock.now(), (current) =>
      mergeMetadata(current, changes),
    );
    if (!row) throw sessionNotFound(id);
    await this.branches.withLoadedSession(id, (session) => (session.row = row));
    return toSession(row);
  }

  delete(principal: Principal, id: string): Promise<void> {
    const { store } = this.services;
    return this.branches.exclusively(id, async () => {
      await this.#require(principal, id);
      const why = new Refusal("SessionNotFound", `The session "${id}" was deleted.`);
      await this.branches.evict(id, await store.listBranches(id), why, () =>
        store.deleteSession(id),
      );
    });
  }

  async requireBranch(principal: Principal, id: string, branchId: string): Promise<BranchRow> {
    await this.#require(principal, id);
    const row = await this.services.store.getBranch(id, branchId);
    if (!row) throw branchNotFound(id, branchId);
    return row;
  }

  async loadBranch({ principal, sessionId, branchId }: BranchAddress): Promise<Branch> {
    await this.#require(principal, sessionId);
    const branch = await this.branches.load(sessionId, branchId);
    if (!branch) throw branchNotFound(sessionId, branchId);
    return branch;
  }

  async #require(principal: Principal, id: string): Promise<SessionRow> {
    const row = await this.services.store.getSession(id);
    if (!row || !mayReach(principal, row)) throw sessionNotFound(id);
    return row;
  }
}

/** A shallow merge, in which `null` deletes a key. */
export function mergeMetadata(current: Metadata, changes: Metadata): Metadata {
  const entries = Object.entries({ ...current, ...changes });
  const merged = Object.fromEntries(entries.filter(([, value]) => value !== null));
  if (JSON.stringify(merged).length <= MAX_METADATA_BYTES) return merged;
  throw new Refusal(
    "InvalidInput",
    `The metadata may be ${MAX_METADATA_BYTES} bytes at most. Keep more in agent state.`,
  );
}

export function toSession({ id, userId, createdAt, lastActivity, metadata }: SessionRow): Session {
  return {
    id,
    userId,
    createdAt: isoTime(createdAt),
    lastActivity: isoTime(lastActivity),
    metadata,
  };
}
