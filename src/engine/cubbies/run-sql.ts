/** Finds the cubby that a call names, within what its conversation may reach. */
import type { SqlCall } from "../../protocol/effects.js";
import type { AgentManifest, CubbyManifest } from "../../protocol/manifest.js";
import type { Statement, StatementResult } from "../../protocol/sql.js";
import type { Branch } from "../branch.js";
import { Refusal } from "../refusal.js";
import { BranchCubby } from "./branch-cubby.js";
import type { Cubby, SqlTask } from "./cubby.js";
import { SharedCubby } from "./shared-cubby.js";

const READ_ONLY: SqlTask["performance"] = {
  key: "",
  isAborted: false,
  wasCut: false,
  mayWrite: false,
  checkWrite() {
    throw new Refusal("InvalidInput", "Only the agent may change its cubby. This view reads.");
  },
  noteWrite() {},
};

export function runSql(
  branch: Branch,
  manifest: AgentManifest,
  call: SqlCall,
  performance: SqlTask["performance"],
): Promise<unknown> {
  const declared = manifest.cubbies.find(({ alias }) => alias === call.alias);
  if (!declared) {
    const known = manifest.cubbies.map(({ alias }) => alias).join(", ") || "none";
    const message = `There is no cubby "${call.alias}". dormer.config.ts declares: ${known}.`;
    throw new Refusal("InvalidInput", message);
  }
  const host = branch.services.cubbies.hostFor(manifest);
  const task = { branch, agentId: manifest.id, call, performance, declared, host };
  return cubbyFor(branch, manifest.id, declared).run(task);
}

/** A look into a cubby from outside the agent. */
export async function inspectCubby(
  branch: Branch,
  manifest: AgentManifest,
  alias: string,
  statement: Statement,
): Promise<StatementResult> {
  const call: SqlCall = { kind: "sql", alias, statements: [statement], wantsRows: true };
  const [result] = (await runSql(branch, manifest, call, READ_ONLY)) as StatementResult[];
  await branch.log.flushed();
  return result!;
}

function cubbyFor(branch: Branch, agentId: string, { alias, scope }: CubbyManifest): Cubby {
  const { store, cubbies } = branch.services;
  const userId = scope === "user" ? branch.session.userId : undefined;
  const name = `${agentId}/${alias}` + (scope === "branch" ? "" : `/${scope}/${userId ?? ""}`);
  const open = scope === "branch" ? branch.cubbies : cubbies.shared;
  let cubby = open.get(name);
  if (!cubby) {
    cubby =
      scope === "branch"
        ? new BranchCubby(branch, name)
        : new SharedCubby(store, name, userId, () => open.delete(name));
    open.set(name, cubby);
  }
  return cubby;
}
