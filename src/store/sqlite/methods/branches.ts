/** Making, finding and deleting branches. */
import type { Store } from "../../store.js";
import { toBranchRow } from "../branches.js";
import type { Core } from "../core.js";

type Names =
  "createBranch" | "updateBranch" | "deleteBranches" | "getBranch" | "listBranches" | "nextWakes";

export function branchMethods(core: Core): Pick<Store, Names> {
  const { sessions, branches } = core.tables;
  return {
    createBranch: (branch) =>
      core.write((afterCommit) => {
        const ref = sessions.refOf(branch.sessionId);
        if (ref === undefined || !branches.create(ref, branch)) return false;
        sessions.saveActivity(ref, branch.lastActivity, afterCommit);
        return true;
      }),

    updateBranch: (sessionId, branchId, change) =>
      core.write((afterCommit) => {
        const branch = branches.byId(sessionId, branchId);
        if (branch) branches.updateDetails(branch, change, afterCommit);
        return branch !== undefined;
      }),

    async deleteBranches(keys) {
      core.requireOpen();
      // Folding needs memory and tables to agree, so this shares no transaction with an append.
      core.writes.flush();
      await core.writes.now((afterCommit) => {
        for (const branch of keys.flatMap((key) => branches.byKey(key) ?? [])) {
          sessions.foldActivity(branch.sessionRef, afterCommit);
          core.deleteBranch(branch, afterCommit);
        }
      });
      await core.erase();
    },

    getBranch: (sessionId, branchId) =>
      core.read(() => {
        const branch = branches.byId(sessionId, branchId);
        return branch && toBranchRow(branch);
      }),

    listBranches: (sessionId) => core.read(() => branches.ofSession(sessionId).map(toBranchRow)),

    nextWakes: (limit, offset) =>
      core.read(() =>
        branches.nextWakes(core.tail.unfoldedBranches, limit, offset).map(toBranchRow),
      ),
  };
}
