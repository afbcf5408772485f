/** Finds the cubby that a call names, within what its conversation may reach. */
import type { SqlCall } from "../../protocol/effects.js";
import type { CubbyManifest } from "../../protocol/manifest.js";
import type { Statement, StatementResult } from "../../protocol/sql.js";
import type { Branch } from "../branch.js";
import { Refusal } from "../refusal.js";
import { BranchCubby } from "./branch-cubby.js";
import { CallQueue } from "./call-queue.js";
import type { CubbyAgent } from "./cubbies.js";
import type { SqlPerformance } from "./cubby.js";
import { callSharedCubby } from "./shared-call.js";

type Declarations = CubbyAgent & { cubbies: CubbyManifest[] };

const READ_ONLY: SqlPerformance = {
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
  manifest: Declarations,
  call: SqlCall,
  performance: SqlPerformance,
): Promise<unknown> {
  const { id, limits } = manifest;
  const declared = manifest.cubbies.find(({ alias }) => alias === call.alias);
  if (!declared) {
    const known = manifest.cubbies.map(({ alias }) => alias).join(", ") || "none";
    const message = `There is no cubby "${call.alias}". dormer.config.ts declares: ${known}.`;
    throw new Refusal("InvalidInput", message);
  }
  const { alias, scope } = declared;
  if (scope === "branch") {
    const { cubbies } = branch.services;
    const task = { cubbies, agent: manifest, declared, call, performance };
    return ownCubby(branch, `${id}/${alias}`).run(task);
  }
  const userId = scope === "user" ? branch.session.userId : undefined;
  const name = `${id}/${alias}/${scope}/${userId ?? ""}`;
  const shared = { name, userId, agent: { id, limits }, declared, call };
  return queueFor(branch, name).add(() => callSharedCubby(branch, shared, performance));
}

/** A look into a cubby from outside the agent. */
export async function inspectCubby(
  branch: Branch,
  manifest: Declarations,
  alias: string,
  statement: Statement,
): Promise<StatementResult> {
  const call: SqlCall = { kind: "sql", alias, statements: [statement], wantsRows: true };
  const results = await branch.keepFor(runSql(branch, manifest, call, READ_ONLY));
  await branch.log.flushed();
  return (results as StatementResult[])[0]!;
}

function ownCubby(branch: Branch, name: string): BranchCubby {
  let cubby = branch.cubbies.get(name);
  if (!cubby) branch.cubbies.set(name, (cubby = new BranchCubby(branch, name)));
  return cubby;
}

/** A write takes two steps, between which the branch's later calls must not overtake it. */
function queueFor({ sharedCalls }: Branch, name: string): CallQueue {
  let queue = sharedCalls.get(name);
  if (!queue) sharedCalls.set(name, (queue = new CallQueue()));
  return queue;
}
