import type { ForkPoint } from "../../store/store.js";
import type { Branch } from "../branch.js";
import { cancelledEvent } from "../door/questions.js";

/**
 * A fork's first records. Its source's log may stop in mid-turn, so whatever is open there is closed
 * for clients, and then forgotten along with the queue and the schedules.
 */
export function beginFork({ log, transcript, services }: Branch, fork: ForkPoint): void {
  const { turn, questions } = log.ledger;
  const now = services.clock.now();
  const reason = "The branch was forked here.";
  for (const question of questions.values()) log.append(cancelledEvent(question, reason, now));
  transcript.closeOpenMessages(fork.isAtHead ? "stopped" : undefined);
  if (turn) transcript.abandonRun(turn.input, now, { reason, source: "System" });
  log.append(["fork"]);
  log.append({
    type: "BRANCH_FORKED",
    sourceBranchId: fork.sourceId,
    fromMessageId: fork.messageId,
    resolvedMessageIndex: fork.messageCount - 1,
  });
}
