import type { BranchLog } from "../log/branch-log.js";
import type { AgentState } from "../log/ledger.js";
import { type CubbyState, type LogRecord, hasType } from "../log/records.js";

export interface Past {
  /** The agent's state when the scope began. */
  state: AgentState | undefined;
  /** The branch's cubbies then. */
  cubbies: Map<string, CubbyState>;
  position: number;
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
  const { states, cubbies } = ledger;
  return {
    state: states.get(agentId),
    cubbies,
    position,
    logged: logged.filter(isMadeBy(agentId)),
  };
}

/** The state that a start found at `position`, if it had changed that by the time of `past`. */
export async function readWaking(
  log: BranchLog,
  agentId: string,
  position: number,
  past: Past,
): Promise<Pick<Past, "state"> | undefined> {
  const isChange = (line: string): boolean =>
    line.startsWith('["patch",') || hasType(line, "STATE_DELTA");
  for await (const page of log.reader.forward(position, past.position)) {
    if (!page.some(isChange)) continue;
    const { ledger } = await log.reader.ledgerAt(position);
    return { state: ledger.states.get(agentId) };
  }
  return undefined;
}

/** Another agent on the branch may have been at work in the background. */
function isMadeBy(agentId: string): (record: LogRecord) => boolean {
  return (record) => {
    if (!Array.isArray(record)) return !("from" in record) || record.from === agentId;
    return (record[0] !== "patch" && record[0] !== "state") || record[1] === agentId;
  };
}
