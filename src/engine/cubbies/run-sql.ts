/** Finds the cubby that a call names, within what its conversation may reach. */
import type { SqlCall } from "../../protocol/effects.js";
import type { CubbyManifest } from "../../protocol/manifest.js";
import type { Instance } from "../agents/instance.js";
import type { Performance } from "../door/performance.js";
import { BranchCubby } from "./branch-cubby.js";
import type { Cubby } from "./cubby.js";
import { SharedCubby } from "./shared-cubby.js";

export function runSql(call: SqlCall, performance: Performance): Promise<unknown> {
  const { instance } = performance;
  const { manifest } = instance.deployment;
  const declared = manifest.cubbies.find(({ alias }) => alias === call.alias);
  if (!declared) {
    const known = manifest.cubbies.map(({ alias }) => alias).join(", ") || "none";
    throw new TypeError(`There is no cubby "${call.alias}". dormer.config.ts declares: ${known}.`);
  }
  performance.noteStart();
  const host = instance.branch.services.cubbies.hostFor(manifest);
  return cubbyFor(instance, declared).run({ call, performance, declared, host });
}

function cubbyFor({ branch, agentId }: Instance, { alias, scope }: CubbyManifest): Cubby {
  const { store, cubbies } = branch.services;
  const userId = scope === "user" ? branch.session.userId : undefined;
  const name =
    scope === "branch" ? `${agentId}/${alias}` : `${agentId}/${alias}/${scope}/${userId ?? ""}`;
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
