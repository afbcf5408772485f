/** Every checkpointed version of the pages of a branch's cubbies. */
import type { Checkpoint, Page } from "../store.js";
import { deflatePage, inflatePage, type StoredPage } from "../stored-page.js";
import { quote, type Database } from "./driver.js";

// It seeks from one page number to the next, where a GROUP BY would pass over every version.
const NEXT_PAGES = `
WITH RECURSIVE
  wanted (branch, cubby, position, after) AS (VALUES (?, ?, ?, ?)),
  walk (page, version) AS (
    SELECT after, NULL FROM wanted
    UNION ALL
    SELECT next.page, (
        SELECT ref FROM page_versions
        WHERE branch = wanted.branch AND cubby = wanted.cubby AND page = next.page
          AND position <= wanted.position
        ORDER BY position DESC LIMIT 1)
    FROM walk, wanted, page_versions AS next
    WHERE next.ref = (
      SELECT ref FROM page_versions
      WHERE branch = wanted.branch AND cubby = wanted.cubby AND page > walk.page
      ORDER BY page LIMIT 1))
SELECT walk.page, deflated FROM walk CROSS JOIN page_versions ON ref = version LIMIT ?`;

export function putCheckpoint(database: Database, branchRef: number, checkpoint: Checkpoint): void {
  const cubby = quote(checkpoint.cubby);
  for (const [page, bytes] of checkpoint.pages) {
    database.run(
      `INSERT OR REPLACE INTO page_versions (branch, cubby, page, position, deflated)
       VALUES (?, ?, ?, ?, ?)`,
      branchRef,
      cubby,
      page,
      checkpoint.position,
      deflatePage(bytes),
    );
  }
}

export function beginStagingPages(database: Database, branchRef: number, after: number): void {
  const sql = "INSERT INTO staged_pages (branch, after) VALUES (?, ?) ON CONFLICT DO NOTHING";
  database.run(sql, branchRef, after);
}

export function adoptStagedPages(database: Database, branchRef: number): void {
  database.run("DELETE FROM staged_pages WHERE branch = ?", branchRef);
}

/** The position after which the branch's pages are only staged, if any are. */
export function stagedAfter(database: Database, branchRef: number): number | undefined {
  const sql = "SELECT after FROM staged_pages WHERE branch = ?";
  return database.get<{ after: number }>(sql, branchRef)?.after;
}

export function readPages(
  database: Database,
  branchRef: number,
  query: { cubby: string; position: number; after: number; limit: number },
): Page[] {
  const { cubby, position, after, limit } = query;
  const rows = database.all<StoredPage>(
    NEXT_PAGES,
    branchRef,
    quote(cubby),
    Math.min(position, stagedAfter(database, branchRef) ?? Infinity),
    after,
    limit,
  );
  return rows.map(inflatePage);
}
