/** A commit as one row: a line of JSON that describes each entry, then their records and journal lines. */
import type { BranchSummary, LogPoint } from "../store.js";
import { joinLines, unpackLines } from "./packed-lines.js";

/** The part of an append that goes through the tail. */
export interface TailEntry {
  branch: number;
  /** The log's head after `records`. */
  head: LogPoint;
  summary: BranchSummary;
  /** Where in the row its records are, as packed lines. */
  records: [start: number, end: number];
  /** How many of the journal's lines stay in front of `journal`, or `null` for all. */
  keep: number | null;
  journal: string[];
  marks: [name: string, value: string][];
}

export interface NewTailEntry extends Omit<TailEntry, "records"> {
  records: string[];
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
  recordsBytes: number,
  journalBytes: number,
  keep: number | null,
  marks: TailEntry["marks"],
];

/** A new buffer for each row would count against the heap, and bring on full collections. */
const scratch = Buffer.allocUnsafe(256 * 1024);

/** `body` is good until the next call. `entries` are as `decodeTailRow` would give them. */
export function encodeTailRow(added: NewTailEntry[]): { body: Buffer; entries: TailEntry[] } {
  const bundles: (string | null)[] = [];
  const texts: string[] = [];
  let textBytes = 0;
  const addText = (lines: string[]): number => {
    const text = joinLines(lines);
    const bytes = Buffer.byteLength(text);
    texts.push(text);
    textBytes += bytes;
    return bytes;
  };
  const headers = added.map(({ branch, head, summary, records, keep, journal, marks }): Header => {
    if (!bundles.includes(summary.pinnedBundle)) bundles.push(summary.pinnedBundle);
    return [
      branch,
      head.position,
      head.sequence,
      summary.lastActivity,
      summary.messageCount,
      summary.wakeAt,
      bundles.indexOf(summary.pinnedBundle),
      addText(records),
      addText(journal),
      keep,
      marks,
    ];
  });

  const firstLine = joinLines([JSON.stringify([bundles, headers])]);
  const size = Buffer.byteLength(firstLine) + textBytes;
  const body = size > scratch.length ? Buffer.allocUnsafe(size) : scratch.subarray(0, size);
  let offset = body.write(firstLine);
  const entries = added.map((entry, index) => {
    const records: TailEntry["records"] = [
      offset,
      (offset += body.write(texts[2 * index]!, offset)),
    ];
    offset += body.write(texts[2 * index + 1]!, offset);
    return { ...entry, records };
  });
  return { body, entries };
}

export function decodeTailRow(row: Buffer): TailEntry[] {
  let offset = 0;
  const take = (length: number): Buffer => row.subarray(offset, (offset += length));
  const firstLine = take(row.indexOf("\n") + 1).toString();
  const [bundles, headers] = JSON.parse(firstLine) as [(string | null)[], Header[]];
  return headers.map((header) => {
    const [branch, position, sequence, lastActivity, messageCount, wakeAt, bundle, ...rest] =
      header;
    const [recordsBytes, journalBytes, keep, marks] = rest;
    return {
      branch,
      head: { position, sequence },
      summary: { lastActivity, messageCount, wakeAt, pinnedBundle: bundles[bundle] ?? null },
      records: [offset, (offset += recordsBytes)],
      keep,
      journal: unpackLines(take(journalBytes)),
      marks,
    };
  });
}
