import type { Branch } from "./branches.js";
import { quote, unquote, type Database } from "./driver.js";

export function foldMarks(database: Database, branchRef: number, marks: Map<string, string>): void {
  if (marks.size === 0) return;
  // `->` gives a string as JSON, which is its quoted form.
  database.run(
    `INSERT OR REPLACE INTO marks (branch, name, value)
     SELECT ?, value -> 0, value -> 1 FROM json_each(?)`,
    branchRef,
    JSON.stringify([...marks]),
  );
}

export function findMark(database: Database, branch: Branch, name: string): string | undefined {
  const unfolded = branch.unfolded?.marks.get(name);
  if (unfolded !== undefined) return unfolded;
  const folded = database.get<{ value: string }>(
    "SELECT value FROM marks WHERE branch = ? AND name = ?",
    branch.ref,
    quote(name),
  );
  return folded && unquote(folded.value);
}
