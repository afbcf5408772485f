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
  /** Joined by line feeds. */
  records: string;
  /** How many of the journal's lines stay in front of `journal`, or `null` for all. */
  keep: number | null;
  journal: string[];
  marks: [name: string, value: string][];
}

type Header = [
  branch: number,
  position: number,
  sequence: number,
  lastActivity: number,
  messageCount: number,
  wakeAt: number | null,
  /** An index into the row's list, since a hash is nearly as long as a token's record. */
  bundle: number,
  recordsLength: number,
  journalLength: number,
  keep: number | null,
  marks: TailEntry["marks"],
];

export function encodeTailRow(entries: TailEntry[]): Buffer {
  const headers: Header[] = [];
  const bundles: (string | null)[] = [];
  let texts = "";
  for (const { branch, head, summary, records, keep, journal, marks } of entries) {
    const journalText = journal.join("\n");
    if (!bundles.includes(summary.pinnedBundle)) bundles.push(summary.pinnedBundle);
    headers.push([
      branch,
      head.position,
      head.sequence,
      summary.lastActivity,
      summary.messageCount,
      summary.wakeAt,
      bundles.indexOf(summary.pinnedBundle),
      records.length,
      journalText.length,
      keep,
      marks,
    ]);
    texts += records + journalText;
  }
  return Buffer.from(`${JSON.stringify([bundles, headers])}\n${texts}`);
}

export function decodeTailRow(body: Uint8Array): TailEntry[] {
  const text = blobText(body);
  let offset = text.indexOf("\n") + 1;
  const [bundles, headers] = JSON.parse(text.slice(0, offset)) as [(string | null)[], Header[]];
  const take = (length: number): string => text.slice(offset, (offset += length));
  return headers.map((header) => {
    const [branch, position, sequence, lastActivity, messageCount, wakeAt, bundle, ...rest] =
      header;
    const [recordsLength, journalLength, keep, marks] = rest;
    return {
      branch,
      head: { position, sequence },
      summary: { lastActivity, messageCount, wakeAt, pinnedBundle: bundles[bundle] ?? null },
      records: take(recordsLength),
      keep,
      journal: journalLength === 0 ? [] : take(journalLength).split("\n"),
      marks,
    };
  });
}
