/** A branch's journal: runs of lines on disk, then the unfolded ones in memory. */
import type { Branch } from "./branches.js";
import type { Database } from "./driver.js";
import { joinLines, unpackLines } from "./packed-lines.js";
import type { UnfoldedJournal } from "./unfolded.js";

interface StoredRun {
  start: number;
  lines: Uint8Array;
}

export function foldJournal(database: Database, branchRef: number, journal: UnfoldedJournal): void {
  if (journal.start < journal.foldedLength) cutFolded(database, branchRef, journal.start);
  if (journal.lines.length > 0) putRun(database, branchRef, journal.start, journal.lines);
}

export function readJournal(database: Database, { ref, unfolded }: Branch): string[] {
  const runs = database.all<StoredRun>(
    "SELECT start, lines FROM journals WHERE branch = ? AND start < ? ORDER BY start",
    ref,
    unfolded?.journal.start ?? Number.MAX_SAFE_INTEGER,
  );
  const folded = runs.flatMap(linesOf);
  if (!unfolded) return folded;
  return folded.slice(0, unfolded.journal.start).concat(unfolded.journal.lines);
}

/** Only a run that is cut in the middle is written again, so a second cut there costs nothing. */
function cutFolded(database: Database, branchRef: number, length: number): void {
  database.run("DELETE FROM journals WHERE branch = ? AND start >= ?", branchRef, length);
  const run = database.get<StoredRun>(
    `SELECT start, lines FROM journals WHERE branch = ? AND start + line_count > ?
     ORDER BY start DESC LIMIT 1`,
    branchRef,
    length,
  );
  if (run) putRun(database, branchRef, run.start, linesOf(run).slice(0, length - run.start));
}

function putRun(database: Database, branchRef: number, start: number, lines: string[]): void {
  database.run(
    "INSERT OR REPLACE INTO journals (branch, start, line_count, lines) VALUES (?, ?, ?, ?)",
    branchRef,
    start,
    lines.length,
    Buffer.from(joinLines(lines)),
  );
}

function linesOf(run: StoredRun): string[] {
  return unpackLines(run.lines);
}
