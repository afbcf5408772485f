import type { Branch } from "./branches.js";
import { blobText, type Database } from "./driver.js";
import type { Unfolded } from "./unfolded.js";

export function foldJournal(database: Database, branchRef: number, unfolded: Unfolded): void {
  if (unfolded.resetsJournal) database.run("DELETE FROM journals WHERE branch = ?", branchRef);
  if (unfolded.journal.length === 0) return;
  const lines = Buffer.from(unfolded.journal.join("\n"));
  database.run("INSERT INTO journals (branch, lines) VALUES (?, ?)", branchRef, lines);
}

export function readJournal(database: Database, { ref, unfolded }: Branch): string[] {
  const sql = "SELECT lines FROM journals WHERE branch = ? ORDER BY ref";
  const folded = unfolded?.resetsJournal ? [] : database.all<{ lines: Uint8Array }>(sql, ref);
  const texts = [...folded.map((row) => blobText(row.lines)), ...(unfolded?.journal ?? [])];
  return texts.flatMap((text) => text.split("\n"));
}
