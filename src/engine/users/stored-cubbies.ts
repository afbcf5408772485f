/** Queries a cubby as it is stored, whatever its agent declares today, and if it has none. */
import { type CubbyManifest, type CubbyScope, DEFAULT_LIMITS } from "../../protocol/manifest.js";
import type { Statement, StatementResult } from "../../protocol/sql.js";
import type { BranchRow } from "../../store/store.js";
import type { Branches } from "../branches.js";
import type { CubbyAgent } from "../cubbies/cubbies.js";
import { inspectCubby } from "../cubbies/run-sql.js";
import { branchNotFound } from "../refusal.js";
import type { Services } from "../services.js";

export function partsOfName(name: string): { agentId: string; cubby: string } {
  const [agentId, cubby] = name.split("/") as [string, string];
  return { agentId, cubby };
}

export class StoredCubbies {
  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
  ) {}

  async queryOfBranch(
    { key, sessionId, id }: BranchRow,
    name: string,
    statement: Statement,
  ): Promise<StatementResult> {
    const branch = await this.branches.load(sessionId, id);
    if (branch?.log.key !== key) throw branchNotFound(sessionId, id);
    const { agent, declared } = this.#declare(name, "branch");
    return inspectCubby(branch, { ...agent, cubbies: [declared] }, declared.alias, statement);
  }

  async queryOfUser(userId: string, name: string, statement: Statement): Promise<StatementResult> {
    const { agent, declared } = this.#declare(name, "user");
    const results = await this.services.cubbies.runShared({
      ...{ name, userId, agent, declared },
      call: { kind: "sql", alias: declared.alias, statements: [statement], wantsRows: true },
    });
    return results![0]!;
  }

  #declare(name: string, scope: CubbyScope): { agent: CubbyAgent; declared: CubbyManifest } {
    const { agentId, cubby } = partsOfName(name);
    const limits = this.services.deployments.find(agentId)?.manifest.limits ?? DEFAULT_LIMITS;
    return { agent: { id: agentId, limits }, declared: { alias: cubby, scope, migrations: [] } };
  }
}
