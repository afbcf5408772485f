/** Works out where a new subscriber starts, and what it must be reminded of. */
import type { Branch } from "../branch.js";
import type { Ledger } from "../log/ledger.js";
import type { StreamStart } from "./feeds.js";

export interface Cursor {
  after?: number;
  generation?: string;
}

export function streamStart({ log, questions }: Branch, cursor: Cursor): StreamStart {
  log.requireOpen();
  const head = log.durable.sequence;
  const asked = cursor.after ?? head;
  const reset = asked > head || !wasWrittenBy(log.ledger, cursor.generation, asked);
  const after = reset ? 0 : asked;
  const opening = { after, head, reset, generation: log.durableGeneration };
  return { reader: log.reader, opening, notices: questions.askedBy(after) };
}

/**
 * Whether this log still has the events that a server run had written by `sequenceNumber`.
 * After a restore from backup, a later run has used those numbers again.
 */
function wasWrittenBy(
  ledger: Ledger,
  generation: string | undefined,
  sequenceNumber: number,
): boolean {
  if (generation === undefined || sequenceNumber === 0) return true;
  const index = ledger.generations.findLastIndex(([id]) => id === generation);
  if (index === -1) return false;
  return sequenceNumber <= (ledger.generations[index + 1]?.[1] ?? Infinity);
}
