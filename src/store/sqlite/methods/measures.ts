/** The usage of models, and scores. */
import type { EvalsStore } from "../../evals.js";
import type { Store } from "../../store.js";
import type { Core } from "../core.js";
import { addScore } from "../evals.js";
import { addUsage, spentSince, updateUsage } from "../usage.js";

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
      core.read(() => core.reports.run("listUsage", filter, offset, limit)),
    sumUsage: (filter, dimensions) =>
      core.read(() => core.reports.run("sumUsage", filter, dimensions)),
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
      core.read(() => core.reports.run("listScores", filter, offset, limit)),
    sumScores: (filter, grouping) =>
      core.read(() => core.reports.run("sumScores", filter, grouping)),
    listRiskAndAutonomy: (period) =>
      core.read(() => core.reports.run("listRiskAndAutonomy", period)),
    sumToolCalls: (period) => core.read(() => core.reports.run("sumToolCalls", period)),
  };
}
