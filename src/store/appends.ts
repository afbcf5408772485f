/** What every store must know of an append. */
import { isEventRecord, type Append, type LogPoint } from "./store.js";

export function pointAfter(start: LogPoint, records: string[]): LogPoint {
  let { sequence } = start;
  for (const record of records) if (isEventRecord(record)) sequence++;
  return { position: start.position + records.length, sequence };
}

export function isWellFormed({ records, journal }: Append): boolean {
  return records.every(isOneLine) && (!journal || isJournalChange(journal));
}

function isJournalChange({ keep = 0, lines }: NonNullable<Append["journal"]>): boolean {
  return Number.isInteger(keep) && keep >= 0 && lines.every(isOneLine);
}

/** Anything else would be read back as another number of lines, and shift the whole log. */
function isOneLine(text: string): boolean {
  return text !== "" && !text.includes("\n");
}
