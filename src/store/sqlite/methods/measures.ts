/** The usage of models, and scores. */
import type { EvalsStore } from "../../evals.js";
import type { Store } from "../../store.js";
import type { Core } from "../core.js";
import { addScore, listRiskAndAutonomy, listScores, sumScores, sumToolCalls } from "../evals.js";
import { addUsage, listUsage, spentSince, sumUsage, updateUsage } from "../usage.js";

type UsageNames = "reserveUsage" | "putUsage" | "listUsage" | "sumUsage";

export function usageMethods(core: Core): Pick<Store, UsageNames> {
  const { database } = core.tables;
  return {
    reserveUsage: (userId, since, decide) =>
      core.write(() => {
        const record = decide(
          since === undefined ? { tokens: 0, cost: 0 } : spentSince(database, userId, since),
        );
        addUsage(database, record);
        return record;
      }),

    putUsage: (record) => core.write(() => updateUsage(database, record)),
    listUsage: (filter, offset, limit) =>
      core.read(() => listUsage(database, filter, offset, limit)),
    sumUsage: (filter, dimensions) => core.read(() => sumUsage(database, filter, dimensions)),
  };
}

export function evalMethods(core: Core): EvalsStore {
  const { database, branches } = core.tables;
  return {
    addScore: (score) =>
      core.write(() => {
        const branch = branches.byId(score.record.sessionId, score.record.branchId);
        if (branch) addScore(database, branch.ref, score);
        return branch !== undefined;
      }),

    listScores: (filter, offset, limit) =>
      core.read(() => listScores(database, filter, offset, limit)),
    sumScores: (filter, grouping) => core.read(() => sumScores(database, filter, grouping)),
    listRiskAndAutonomy: (period) => core.read(() => listRiskAndAutonomy(database, period)),
    sumToolCalls: (period) => core.read(() => sumToolCalls(database, period)),
  };
}
