import type { BranchDetails } from "../../store/store.js";
import type { Branch } from "../branch.js";
import { cancelledEvent } from "../door/questions.js";
import type { NewInput } from "../turns/inbox.js";

/**
 * A fork's first records. Its source's log may stop in mid-turn, so whatever is open there is closed
 * for clients, and then forgotten along with the queue and the schedules.
 */
export function beginFork(branch: Branch, details: BranchDetails): void {
  const { log, transcript, services, inbox, session } = branch;
  const fork = details.fork!;
  const { turn, questions } = log.ledger;
  const now = services.clock.now();
  const reason = "The branch was forked here.";
  for (const question of questions.values()) log.append(cancelledEvent(question, reason, now));
  for (const messageId of fork.unfinished ?? []) transcript.endMessage(messageId, "stopped");
  transcript.closeOpenMessages(undefined);
  if (turn) transcript.abandonRun(turn.input, now, { reason, source: "System" });
  log.append(["fork"]);
  log.append({
    type: "BRANCH_FORKED",
    sourceBranchId: fork.sourceId,
    fromMessageId: fork.messageId,
    resolvedMessageIndex: fork.messageCount - 1,
  });
  if (!details.firstInput) return;

  branch.firstRunId = inbox.enqueue(details.firstInput as NewInput);
  log
    .stored()
    .then(() =>
      services.store.updateBranch(session.id, branch.id, ({ firstInput: _, ...rest }) => rest),
    )
    // Left in place it does no harm: only a fork with an empty log reads it.
    .catch(() => {});
}
