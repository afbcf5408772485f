import type { Branch } from "../../client/index.js";

/** Stands for the message before the first. */
export const START = "";

/** The branches that part at one place in a conversation. */
export interface Alternatives {
  branchIds: string[];
  /** The one that the shown branch follows. */
  index: number;
}

/** By the id of the last message that they share. `branches` are oldest first. */
export function alternativesByMessage(
  branches: Branch[],
  shownId: string,
): Map<string, Alternatives> {
  const ancestors = branches.find(({ id }) => id === shownId)?.ancestors ?? {};
  const lineage = new Set([...Object.values(ancestors), shownId]);
  const groups = new Map<string, Alternatives>();
  for (const { id, forkedFrom, forkedAtMessageId = START } of branches) {
    if (forkedFrom === undefined) continue;
    const group = groups.get(forkedAtMessageId) ?? { branchIds: [forkedFrom], index: 0 };
    if (lineage.has(id)) group.index = group.branchIds.length;
    group.branchIds.push(id);
    groups.set(forkedAtMessageId, group);
  }
  return groups;
}
