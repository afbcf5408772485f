/**
 * Removing a row takes as long as writing it, so a delete only detaches its branch, blob or cubby.
 * The rows go here, a step in each transaction. So does what was staged for a commit that never came,
 * and a shared cubby's staged pages are moved into place.
 */
import type { Database, SqlValue } from "./driver.js";
import type { Merge } from "./shared-cubbies.js";
import { STEP_BYTES } from "./steps.js";

/** The fixed cost of removing a row, as bytes that take as long. */
const ROW_COST = 1024;

interface Table {
  name: string;
  key: string;
  /** The column that makes a row large. */
  bulk: string;
}

const BLOB_PARTS: Table = { name: "blob_parts", key: "rowid", bulk: "bytes" };
const PAGE_VERSIONS: Table = { name: "page_versions", key: "rowid", bulk: "deflated" };
const SHARED_PAGES: Table = { name: "shared_pages", key: "rowid", bulk: "deflated" };
const BRANCH_TABLES: Table[] = [
  BLOB_PARTS,
  PAGE_VERSIONS,
  { name: "blobs", key: "rowid", bulk: "id" },
  { name: "segments", key: "rowid", bulk: "compressed" },
  { name: "snapshots", key: "rowid", bulk: "compressed" },
  { name: "journals", key: "rowid", bulk: "lines" },
  { name: "marks", key: "branch, name", bulk: "value" },
];

interface Garbage {
  /** The table of the row that marks it, and which is removed last. */
  owner: "branches" | "blobs" | "staged_pages" | "shared_cubbies";
  ref: number;
  branch: number;
  position: number;
  mergesInto: number | null;
}

/** The refs of those whose commits are still to come. */
export interface StagingRefs {
  branches: number[];
  cubbies: number[];
}

const NEXT_GARBAGE = `
WITH wanted AS (SELECT value FROM json_each(?))
SELECT 'shared_cubbies' AS owner, ref, 0 AS branch, 0 AS position, merges_into AS mergesInto
  FROM shared_cubbies WHERE name IS NULL AND ref NOT IN (SELECT value FROM json_each(?))
UNION ALL SELECT 'staged_pages', rowid, branch, after, NULL FROM staged_pages
  WHERE branch NOT IN wanted
UNION ALL SELECT 'blobs', ref, branch, 0, NULL FROM blobs WHERE id IS NULL AND branch NOT IN wanted
UNION ALL SELECT 'branches', ref, ref, 0, NULL FROM branches WHERE session IS NULL
LIMIT 1`;

export function hasGarbage(database: Database, staging: StagingRefs): boolean {
  return nextGarbage(database, staging) !== undefined;
}

export function collectSomeGarbage(database: Database, staging: StagingRefs): void {
  const step = new Step(database);
  for (let garbage; (garbage = nextGarbage(database, staging)) && step.empty(garbage);) {
    database.run(`DELETE FROM ${garbage.owner} WHERE rowid = ?`, garbage.ref);
  }
}

/** A step of this merge, whatever else there is to do. */
export function mergeSomePages(database: Database, merge: Merge): void {
  const isDone = new Step(database).merge(merge);
  if (isDone) database.run("DELETE FROM shared_cubbies WHERE ref = ?", merge.ref);
}

function nextGarbage(database: Database, { branches, cubbies }: StagingRefs): Garbage | undefined {
  return database.get<Garbage>(NEXT_GARBAGE, JSON.stringify(branches), JSON.stringify(cubbies));
}

class Step {
  #budget = STEP_BYTES;

  constructor(private readonly database: Database) {}

  /** Returns whether the budget was enough to remove all that it holds. */
  empty({ owner, ref, branch, position, mergesInto }: Garbage): boolean {
    switch (owner) {
      case "branches":
        return BRANCH_TABLES.every((table) => this.#remove(table, "branch = ?", branch));
      case "blobs":
        return this.#remove(BLOB_PARTS, "branch = ? AND blob = ?", branch, ref);
      case "staged_pages":
        return this.#remove(PAGE_VERSIONS, "branch = ? AND position > ?", branch, position);
      case "shared_cubbies":
        if (mergesInto === null) return this.#remove(SHARED_PAGES, "cubby = ?", ref);
        return this.merge({ ref, mergesInto });
    }
  }

  merge({ ref, mergesInto }: Merge): boolean {
    return this.#spendOn(SHARED_PAGES, "cubby = ?", [ref], (chosen, bound) => {
      const sql = `UPDATE OR REPLACE shared_pages SET cubby = ? WHERE ${chosen}`;
      this.database.run(sql, mergesInto, ...bound);
    });
  }

  #remove(table: Table, where: string, ...values: SqlValue[]): boolean {
    return this.#spendOn(table, where, values, (chosen, bound) =>
      this.database.run(`DELETE FROM ${table.name} WHERE ${chosen}`, ...bound),
    );
  }

  /** Gives `change` a condition that chooses as many of these rows as the budget allows. */
  #spendOn(
    { name, key, bulk }: Table,
    where: string,
    values: SqlValue[],
    change: (chosen: string, bound: SqlValue[]) => void,
  ): boolean {
    const first = `FROM ${name} WHERE ${where} LIMIT ?`;
    const rows = this.database.all<{ size: number | null }>(
      `SELECT length(${bulk}) AS size ${first}`,
      ...values,
      STEP_BYTES / ROW_COST,
    );
    let count = 0;
    while (count < rows.length && this.#budget > 0) {
      this.#budget -= ROW_COST + (rows[count++]!.size ?? 0);
    }
    if (count > 0) change(`(${key}) IN (SELECT ${key} ${first})`, [...values, count]);
    this.#budget -= ROW_COST;
    return this.#budget > 0;
  }
}
