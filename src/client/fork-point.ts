import type { Branch } from "../protocol/resources.js";
import type { AgentHttpApi } from "./http/api.js";

const FIRST_PAGE_EVENTS = 16;

/** The sequence number just before a new fork's `BRANCH_FORKED`, which is near its log's end. */
export async function lastInherited(api: AgentHttpApi, fork: Branch): Promise<number> {
  for (let before = fork.sequenceNumber + 1, limit = FIRST_PAGE_EVENTS; before > 1; limit *= 2) {
    const page = await api.getBranchEvents(fork.sessionId, fork.id, { before, limit });
    const forked = page.findLast(({ type }) => type === "BRANCH_FORKED");
    if (forked) return forked.sequenceNumber! - 1;
    before -= limit;
  }
  return 0;
}
