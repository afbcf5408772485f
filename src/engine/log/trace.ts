/** Finds where a message's turn is in the log, for a reader that has no cursor of its own. */
import { USER_MESSAGE } from "../../protocol/contract.js";
import { isEventRecord } from "../../store/store.js";
import type { BranchLog } from "./branch-log.js";
import { positionOf } from "./ids.js";
import type { Input, Question } from "./records.js";

export interface RunTrace {
  runId: string;
  inputId?: string;
  /** The last event before its input. */
  after: number;
  /** Whether it is active or queued. */
  isPending: boolean;
  /** All that were asked since its input, open or not, oldest first. */
  questions: Question[];
}

/** Without `runId`, it is the run of the latest message to this agent. A fork inherits none. */
export async function traceRun(
  log: BranchLog,
  agentId: string,
  runId?: string,
): Promise<RunTrace | undefined> {
  const { turn, queue } = log.ledger;
  const pending = [turn?.input, ...queue].map((input) => input?.runId);
  let { position, sequence } = log.head;
  await log.flushed();

  const start = log.reader.own.start.position;
  const earliest = runId === undefined ? start : Math.max(start, positionOf(runId));
  if (Number.isNaN(earliest)) return undefined;
  const isWanted = (input: Input): boolean =>
    input.agentId === agentId &&
    (runId === undefined ? input.type === USER_MESSAGE : input.runId === runId);

  const questions: Question[] = [];
  for await (const page of log.reader.backward(position)) {
    for (const line of page) {
      if (--position < earliest) return undefined;
      if (isEventRecord(line)) sequence--;
      else if (line.startsWith('["question",')) questions.push(valueOf<Question>(line));
      else if (line.startsWith('["input",')) {
        const input = valueOf<Input>(line);
        if (!isWanted(input)) continue;
        const { runId, inputId } = input;
        const isPending = pending.includes(runId);
        return { runId, inputId, after: sequence, isPending, questions: questions.reverse() };
      }
    }
  }
  return undefined;
}

function valueOf<Value>(line: string): Value {
  return (JSON.parse(line) as [string, Value])[1];
}
