import type { AgentEvent } from "./events.js";
import type { AgentHttpApi } from "./http/api.js";
import type { Scope } from "./http/paths.js";

/**
 * The events before `before`, from one that `isStart` accepts or else from the log's first. It reads
 * backwards, in pages that begin at `limit` events and double.
 */
export async function readBack(
  api: AgentHttpApi,
  { sessionId, branchId }: Scope,
  { before, limit }: { before: number; limit?: number },
  isStart: (event: AgentEvent, index: number, events: AgentEvent[]) => boolean,
): Promise<AgentEvent[]> {
  let events: AgentEvent[] = [];
  for (; before > 1; limit &&= limit * 2) {
    const page = await api.getBranchEvents(sessionId, branchId, { before, limit });
    events = [...page, ...events];
    before = page[0]?.sequenceNumber ?? 1;
    const start = events.findIndex(isStart);
    if (before > 1 && start >= 0) return events.slice(start);
  }
  return events;
}
