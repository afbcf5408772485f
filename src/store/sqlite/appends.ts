/** Decides which appends of a commit are accepted, and sends each part to where it is kept. */
import { isWellFormed, pointAfter } from "../appends.js";
import type { Append, LogPoint } from "../store.js";
import { putBlob, removeBlob } from "./blobs.js";
import type { Branch } from "./branches.js";
import { putCheckpoint } from "./checkpoints.js";
import { quote } from "./driver.js";
import { addToolCall } from "./evals.js";
import type { AfterCommit } from "./group-commit.js";
import { closeReview, openReview } from "./reviews.js";
import { putSnapshot } from "./snapshots.js";
import type { NewTailEntry } from "./tail-row.js";
import type { Tables, Tail } from "./tail.js";

export interface StagedAppend extends Append {
  /** Takes in the parts that were written ahead. */
  adopt?(afterCommit: AfterCommit): void;
}

/** Returns the keys of the appends that it refuses. */
export function writeAppends(
  tables: Tables,
  tail: Tail,
  appends: StagedAppend[],
  afterCommit: AfterCommit,
): string[] {
  const accepted: [Branch, NewTailEntry][] = [];
  const refused: string[] = [];
  const newHeads = new Map<Branch, LogPoint>();
  for (const append of appends) {
    const branch = tables.branches.claimed(append.key, append.epoch);
    if (!branch || !fits(append, newHeads.get(branch) ?? branch.head)) {
      refused.push(append.key);
      continue;
    }
    const entry = toTailEntry(branch, append);
    newHeads.set(branch, entry.head);
    accepted.push([branch, entry]);
    append.adopt?.(afterCommit);
    writeRareParts(tables, branch, append);
  }
  if (accepted.length > 0) tail.write(accepted, afterCommit);
  return refused;
}

function fits(append: Append, head: LogPoint): boolean {
  const { position, sequence } = append.start;
  return position === head.position && sequence === head.sequence && isWellFormed(append);
}

function toTailEntry(branch: Branch, append: Append): NewTailEntry {
  const { lastActivity, messageCount, wakeAt, pinnedBundle } = append.summary;
  return {
    branch: branch.ref,
    head: pointAfter(append.start, append.records),
    summary: { lastActivity, messageCount, wakeAt, pinnedBundle },
    records: append.records,
    keep: append.journal?.keep ?? null,
    journal: append.journal?.lines ?? [],
    marks: append.marks ?? [],
  };
}

function writeRareParts({ database, sessions }: Tables, branch: Branch, append: Append): void {
  if (append.snapshot) putSnapshot(database, branch.ref, append.snapshot);
  append.checkpoints?.forEach((checkpoint) => putCheckpoint(database, branch.ref, checkpoint));
  append.blobs?.forEach(([id, bytes]) => putBlob(database, branch.ref, id, bytes));
  append.removedBlobs?.forEach((id) => removeBlob(database, branch.ref, quote(id)));
  append.openedReviews?.forEach((review) => openReview(database, branch.ref, review));
  append.closedReviews?.forEach((requestId) => closeReview(database, requestId));
  append.toolCalls?.forEach((call) => addToolCall(database, branch.ref, call));
  append.grants?.forEach(([name, allowed]) => sessions.putGrant(branch.sessionRef, name, allowed));
}
