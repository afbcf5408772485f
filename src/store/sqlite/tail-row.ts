/**
 * A commit as one row: a line of JSON that describes each entry, then the entries' records and
 * journal lines as they are. Lengths count UTF-16 units, so that the decoded text can be sliced.
 */
import type { BranchSummary, LogPoint } from "../store.js";
import { blobText } from "./driver.js";

/** The part of an append that goes through the tail. */
export interface TailEntry {
  branch: number;
  /** The log's head after `records`. */
  head: LogPoint;
  summary: BranchSummary;
  /** Joined by line feeds, as is `journal`. */
  records: string;
  journal: string;
  resetsJournal: boolean;
  marks: [name: string, value: string][];
}

type Header = [
  branch: number,
  position: number,
  sequence: number,
  lastActivity: number,
  messageCount: number,
  wakeAt: number | null,
  pinnedBundle: string | null,
  recordsLength: number,
  journalLength: number,
  resetsJournal: boolean,
  marks: TailEntry["marks"],
];

export function encodeTailRow(entries: TailEntry[]): Buffer {
  const headers: Header[] = [];
  let texts = "";
  for (const { branch, head, summary, records, journal, resetsJournal, marks } of entries) {
    headers.push([
      branch,
      head.position,
      head.sequence,
      summary.lastActivity,
      summary.messageCount,
      summary.wakeAt,
      summary.pinnedBundle,
      records.length,
      journal.length,
      resetsJournal,
      marks,
    ]);
    texts += records + journal;
  }
  return Buffer.from(`${JSON.stringify(headers)}\n${texts}`);
}

export function decodeTailRow(body: Uint8Array): TailEntry[] {
  const text = blobText(body);
  let offset = text.indexOf("\n") + 1;
  const headers = JSON.parse(text.slice(0, offset)) as Header[];
  const take = (length: number): string => text.slice(offset, (offset += length));
  return headers.map((header) => {
    const [branch, position, sequence, lastActivity, messageCount, wakeAt, pinnedBundle, ...rest] =
      header;
    const [recordsLength, journalLength, resetsJournal, marks] = rest;
    return {
      branch,
      head: { position, sequence },
      summary: { lastActivity, messageCount, wakeAt, pinnedBundle },
      records: take(recordsLength),
      journal: take(journalLength),
      resetsJournal,
      marks,
    };
  });
}
