import type { BranchLog } from "../log/branch-log.js";
import type { AgentState } from "../log/ledger.js";
import type { LogRecord } from "../log/records.js";

export interface Past {
  /** The agent's state when the scope began. */
  state: AgentState | undefined;
  /** What has been logged since. */
  logged: LogRecord[];
}

/** What a scope that began at `position` needs in order to run again. */
export async function readPast(log: BranchLog, agentId: string, position: number): Promise<Past> {
  const end = log.head.position;
  await log.flushed();
  const { ledger } = await log.reader.ledgerAt(position);
  const logged: LogRecord[] = [];
  for await (const page of log.reader.forward(position, end)) {
    for (const line of page) logged.push(JSON.parse(line) as LogRecord);
  }
  return { state: ledger.states.get(agentId), logged: logged.filter(isMadeBy(agentId)) };
}

/** Another agent on the branch may have been at work in the background. */
function isMadeBy(agentId: string): (record: LogRecord) => boolean {
  return (record) => {
    if (!Array.isArray(record)) return !("from" in record) || record.from === agentId;
    return (record[0] !== "patch" && record[0] !== "state") || record[1] === agentId;
  };
}
