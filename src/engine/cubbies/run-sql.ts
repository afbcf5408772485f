/** Finds the cubby that a call names, within what its conversation may reach. */
import type { SqlCall } from "../../protocol/effects.js";
import { reviveError } from "../../protocol/errors.js";
import type { CubbyManifest } from "../../protocol/manifest.js";
import type { Statement, StatementResult } from "../../protocol/sql.js";
import type { Branch } from "../branch.js";
import { Refusal } from "../refusal.js";
import { BranchCubby, type BranchTask } from "./branch-cubby.js";
import { CallQueue } from "./call-queue.js";
import type { CubbyAgent } from "./cubbies.js";
import type { SqlPerformance } from "./cubby.js";
import { pendingMigrations } from "./migrations.js";
import { callSharedCubby } from "./shared-call.js";

type Declarations = CubbyAgent & { cubbies: CubbyManifest[] };

const WOULD_WRITE = new Refusal(
  "InvalidInput",
  "Only the agent may change its cubby. This view reads.",
);

const READ_ONLY: SqlPerformance = {
  key: "",
  isAborted: false,
  wasCut: false,
  mayWrite: false,
  checkWrite() {
    throw WOULD_WRITE;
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
    const name = `${id}/${alias}`;
    return performance.rewound ? readRewound(branch, name, task) : ownCubby(branch, name).run(task);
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

/** A statement that turns out to write is left to the journal, or else to the cubby as it is now. */
async function readRewound(branch: Branch, name: string, task: BranchTask): Promise<unknown> {
  const { cubby: asOf, first } = task.performance.rewound!;
  const own = ownCubby(branch, name);
  if (asOf && pendingMigrations(task.declared, asOf.migrations).length === 0) {
    const isUnchanged = asOf.version === branch.log.ledger.cubbies.get(name)?.version;
    const cubby = isUnchanged ? own : ownCubby(branch, name, `${name}/past`);
    try {
      return await cubby.run({ ...task, asOf, performance: READ_ONLY });
    } catch (error) {
      if (error !== WOULD_WRITE) throw error;
    }
  }
  if (first?.error) throw reviveError(first.error);
  return first ? first.value : own.run(task);
}

function ownCubby(branch: Branch, name: string, fileName = name): BranchCubby {
  let cubby = branch.cubbies.get(fileName);
  if (!cubby) branch.cubbies.set(fileName, (cubby = new BranchCubby(branch, name, fileName)));
  return cubby;
}

/** A write takes two steps, between which the branch's later calls must not overtake it. */
function queueFor({ sharedCalls }: Branch, name: string): CallQueue {
  let queue = sharedCalls.get(name);
  if (!queue) sharedCalls.set(name, (queue = new CallQueue()));
  return queue;
}
