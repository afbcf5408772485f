/** Queries a cubby as it is stored, whatever its agent declares today, and if it has none. */
import { type AgentManifest, type CubbyScope, DEFAULT_LIMITS } from "../../protocol/manifest.js";
import type { BranchRow } from "../../store/store.js";
import type { Branch } from "../branch.js";
import type { Branches } from "../branches.js";
import { inspectCubby } from "../cubbies/run-sql.js";
import { branchNotFound } from "../refusal.js";
import type { Services } from "../services.js";
import type { Query } from "./cubby-rows.js";

export interface StoredCubby {
  agentId: string;
  cubby: string;
  query: Query;
}

export function branchCubby(
  services: Services,
  branches: Branches,
  { key, sessionId, id }: BranchRow,
  name: string,
): StoredCubby {
  return storedCubby(services, name, "branch", async () => {
    const branch = await branches.load(sessionId, id);
    if (branch?.log.key !== key) throw branchNotFound(sessionId, id);
    return branch;
  });
}

export function userCubby(services: Services, userId: string, name: string): StoredCubby {
  // It outlives its user's sessions, so there may be no branch. A read needs only this much of one.
  const reader = { services, session: { userId }, log: { flushed: async () => {} } } as Branch;
  return storedCubby(services, name, "user", async () => reader);
}

function storedCubby(
  { deployments }: Services,
  name: string,
  scope: CubbyScope,
  openBranch: () => Promise<Branch>,
): StoredCubby {
  const [agentId, alias] = name.split("/") as [string, string];
  const manifest = {
    id: agentId,
    limits: deployments.find(agentId)?.manifest.limits ?? DEFAULT_LIMITS,
    cubbies: [{ alias, scope, migrations: [] }],
  } satisfies Partial<AgentManifest> as unknown as AgentManifest;
  return {
    agentId,
    cubby: alias,
    query: async (statement) => inspectCubby(await openBranch(), manifest, alias, statement),
  };
}
