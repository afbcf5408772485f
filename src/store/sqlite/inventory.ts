/**
 * Lists what a store holds, which the `Store` interface only finds by name. The lists are read as
 * they are used, so nothing may write meanwhile.
 */
import type { ScoreRecord } from "../../protocol/evals.js";
import type { UsageRecord } from "../../protocol/usage.js";
import type { ScoreRow, ToolCallRow } from "../evals.js";
import { stagedAfter } from "./checkpoints.js";
import { unquote, type Database } from "./driver.js";
import { readJournal } from "./journals.js";
import type { Tables } from "./tail.js";

const FEW_ROWS = 500;

export interface BranchInventory {
  journal: string[];
  markNames: Iterable<string>;
  blobIds: Iterable<string>;
  snapshotPositions: Iterable<number>;
  pageVersions: Iterable<{ cubby: string; page: number; position: number }>;
  reviews: Iterable<{ id: string; isOpen: boolean }>;
  toolCalls: Iterable<ToolCallRow>;
  receipts: Iterable<{ cubby: string; scope: string; call: string }>;
}

export class Inventory {
  readonly #tables: Tables;
  readonly #database: Database;

  constructor(tables: Tables) {
    this.#tables = tables;
    this.#database = tables.database;
  }

  count(table: "sessions" | "bundles" | "usage" | "scores" | "shared_cubbies"): number {
    const named = table === "shared_cubbies" ? "WHERE name IS NOT NULL" : "";
    return this.#database.get<{ n: number }>(`SELECT count(*) AS n FROM ${table} ${named}`)!.n;
  }

  /** Oldest first, each with the size of the largest thing that must be read whole. */
  *sessions(): Generator<{ id: string; largestBytes: number }> {
    const largest = (table: string): string =>
      `(SELECT ifnull(max(size), 0) FROM branches JOIN ${table} ON branch = branches.ref
        WHERE session = sessions.ref)`;
    const sql = `SELECT id, max(${largest("blobs")}, ${largest("segments")},
                   ${largest("snapshots")}) AS largestBytes
                 FROM sessions ORDER BY ref`;
    for (const row of this.#database.iterate<{ id: string; largestBytes: number }>(sql)) {
      yield { id: unquote(row.id), largestBytes: row.largestBytes };
    }
  }

  bundleHashes(): Iterable<string> {
    return this.#names("SELECT hash AS name FROM bundles");
  }

  usersWithUsage(): Iterable<string> {
    return this.#names("SELECT DISTINCT user_id AS name FROM usage");
  }

  sharedCubbies(): Iterable<{ name: string; userId: string | undefined }> {
    return this.#rows(
      "SELECT name, user_id FROM shared_cubbies WHERE name IS NOT NULL ORDER BY ref",
      [],
      (row: { name: string; user_id: string | null }) => ({
        name: unquote(row.name),
        userId: row.user_id === null ? undefined : unquote(row.user_id),
      }),
    );
  }

  usage(): Iterable<UsageRecord> {
    return this.#rows(
      "SELECT record FROM usage ORDER BY ref",
      [],
      ({ record }: { record: string }) => JSON.parse(record) as UsageRecord,
    );
  }

  scores(): Iterable<ScoreRow> {
    type Stored = Omit<ScoreRow, "record" | "passed"> & { record: string; passed: number | null };
    return this.#rows(
      `SELECT record, time, value, passed, judge_ms AS judgeMs, judge_cost AS judgeCost FROM scores
       WHERE (SELECT key FROM branches WHERE ref = branch) IS NOT NULL ORDER BY ref`,
      [],
      (row: Stored) => ({
        ...row,
        record: JSON.parse(row.record) as ScoreRecord,
        passed: row.passed === null ? null : row.passed === 1,
      }),
    );
  }

  ofBranch(key: string): BranchInventory {
    const branch = this.#tables.branches.byKey(key)!;
    const { ref } = branch;
    const lastPages = stagedAfter(this.#database, ref) ?? Number.MAX_SAFE_INTEGER;
    return {
      journal: readJournal(this.#database, branch),
      markNames: this.#markNames(ref, branch.unfolded?.marks ?? new Map<string, string>()),
      blobIds: this.#names(`SELECT id AS name FROM blobs WHERE branch = ? AND id GLOB '"*'`, ref),
      snapshotPositions: this.#rows(
        "SELECT position FROM snapshots WHERE branch = ?",
        [ref],
        ({ position }: { position: number }) => position,
      ),
      pageVersions: this.#rows(
        "SELECT cubby, page, position FROM page_versions WHERE branch = ? AND position <= ?",
        [ref, lastPages],
        (row: { cubby: string; page: number; position: number }) => ({
          ...row,
          cubby: unquote(row.cubby),
        }),
      ),
      reviews: this.#rows(
        "SELECT id, is_open FROM reviews WHERE branch = ? ORDER BY ref",
        [ref],
        (row: { id: string; is_open: number }) => ({
          id: unquote(row.id),
          isOpen: row.is_open === 1,
        }),
      ),
      toolCalls: this.#rows(
        "SELECT name, time, denied FROM tool_calls WHERE branch = ?",
        [ref],
        (row: { name: string; time: number; denied: number }) => ({
          name: unquote(row.name),
          time: row.time,
          denied: row.denied === 1,
        }),
      ),
      receipts: this.#rows(
        `SELECT name, scope, call FROM receipts JOIN shared_cubbies ON ref = cubby
         WHERE branch = ? AND name IS NOT NULL`,
        [ref],
        (row: { name: string; scope: string; call: string }) => ({
          cubby: unquote(row.name),
          scope: unquote(row.scope),
          call: unquote(row.call),
        }),
      ),
    };
  }

  *#markNames(branchRef: number, unfolded: Map<string, string>): Generator<string> {
    for (const name of this.#names("SELECT name FROM marks WHERE branch = ?", branchRef)) {
      if (!unfolded.has(name)) yield name;
    }
    yield* unfolded.keys();
  }

  #names(sql: string, ...values: number[]): Iterable<string> {
    return this.#rows(sql, values, ({ name }: { name: string }) => unquote(name));
  }

  /** Most branches have few rows or none, and a statement that is kept costs less than a cursor. */
  *#rows<Row, Item>(sql: string, values: number[], toItem: (row: Row) => Item): Generator<Item> {
    const first = this.#database.all<Row>(`${sql} LIMIT ${FEW_ROWS}`, ...values);
    const rows = first.length < FEW_ROWS ? first : this.#database.iterate<Row>(sql, ...values);
    for (const row of rows) yield toItem(row);
  }
}
