/** A connection to one cubby. It runs an agent's statements under the rules, and the host's own. */
import { type DatabaseSync, constants } from "node:sqlite";
import type { SqlLimits, Statement, StatementResult } from "../protocol/sql.js";
import { hasErrorCode } from "../system/sqlite-error.js";
import {
  type Changes,
  MAX_VALUE_BYTES,
  type PreparedStatement,
  type Row,
  openDatabase,
  prepare,
} from "./driver.js";
import { CacheError, FullError, SqlError } from "./errors.js";
import { type ParsedStatement, ROW_CHANGING_VERBS, parseStatement } from "./parse.js";
import { Recent } from "./recent.js";
import { type Compiled, type RowBudget, readTable } from "./rows.js";
import { NO_RAW_PAGES, NO_VACUUM, refusalOf } from "./rules.js";
import { bind, emptied, toWire } from "./values.js";

const CACHED_STATEMENTS = 64;
/** How much SQL, and how much of its last parameters, a cached statement may hold on to. */
const CACHED_BYTES = 4096;

/** SQLite's primary codes for an I/O error, a damaged file and a file that is no database. */
const STORAGE_FAILURES = [10, 11, 26];

export interface Plan extends ParsedStatement {
  isCached?: boolean;
  compiled?: Compiled;
}

export class Connection {
  readonly #database: DatabaseSync;
  readonly #plans = new Recent<Plan>(CACHED_STATEMENTS, uncache);
  readonly #ownStatements = new Map<string, PreparedStatement>();
  /** The agent's statement that is running. The host's own are not judged. */
  #running: Plan | undefined;
  #refusal: string | undefined;

  constructor(
    path: string,
    readonly limits: SqlLimits,
    public lastInsertRowid: bigint,
  ) {
    this.#database = openDatabase(path, limits.cubbyBytes);
    this.#database.setAuthorizer((...access) => {
      // SQLite asks only as it compiles, which may have changed the columns.
      if (this.#running?.compiled) this.#running.compiled.columns = undefined;
      const refusal = this.#running && refusalOf(access, this.#running.mayWrite);
      this.#refusal ??= refusal;
      return refusal ? constants.SQLITE_DENY : constants.SQLITE_OK;
    });
    if (lastInsertRowid !== 0n) this.#restoreLastInsertRowid();
  }

  plan(sql: string): Plan {
    let plan = this.#plans.get(sql);
    if (plan) return plan;
    plan = parseStatement(sql);
    // A pragma does its work while it is being prepared.
    plan.isCached = plan.verb !== "PRAGMA" && sql.length <= CACHED_BYTES;
    if (plan.isCached) this.#plans.add(sql, plan);
    return plan;
  }

  /** Runs one of the agent's statements. Without a budget, its rows are not read. */
  execute(plan: Plan, params?: Statement["params"], budget?: RowBudget): StatementResult {
    if (plan.verb === "VACUUM") throw new SqlError(NO_VACUUM);
    const { bindings, bytes } = bind(plan, params);
    let compiled: Compiled | undefined;
    let table: StatementResult["table"];
    let changed: Changes | undefined;
    this.#running = plan;
    try {
      compiled = plan.compiled ?? this.#compile(plan);
      if (budget && compiled.returnsRows) table = readTable(compiled, bindings, budget);
      else changed = compiled.statement.run(...bindings);
    } catch (error) {
      throw this.#explain(error as Error);
    } finally {
      this.#running = this.#refusal = undefined;
      // Left to the garbage collector, it would pile up: V8 does not see what SQLite allocates.
      if (!plan.isCached) compiled?.statement.close();
      // SQLite keeps a copy of each parameter until another is bound in its place.
      else if (bytes > CACHED_BYTES) compiled?.statement.iterate(...emptied(bindings)).return();
    }
    const changes = ROW_CHANGING_VERBS.has(plan.verb) ? this.#countChanges(changed) : 0;
    return { table, changes, lastInsertRowid: toWire(this.lastInsertRowid) };
  }

  transaction<Result>(work: () => Result): Result {
    this.own("BEGIN");
    try {
      const result = work();
      this.own("COMMIT");
      return result;
    } finally {
      if (this.#database.isTransaction) this.own("ROLLBACK");
    }
  }

  /** Runs one of the host's own statements, and returns its first row. */
  own(sql: string): Row | undefined {
    try {
      const statement = this.#ownStatements.get(sql) ?? prepare(this.#database, sql);
      this.#ownStatements.set(sql, statement);
      return statement.get();
    } catch (error) {
      throw this.#explain(error as Error);
    }
  }

  enforceForeignKeys(enforce: boolean): void {
    this.#database.exec(`PRAGMA foreign_keys = ${enforce}`);
  }

  close(): void {
    // The driver holds the authorizer strongly, and through it this object and its statements.
    this.#database.setAuthorizer(null);
    this.#database.close();
  }

  /** An agent cannot tell when its connection was replaced, so `last_insert_rowid()` carries over. */
  #restoreLastInsertRowid(): void {
    this.#database.exec(`
      CREATE TEMP TABLE carried (unused);
      INSERT INTO temp.carried (rowid) VALUES (${this.lastInsertRowid});
      DROP TABLE temp.carried;
    `);
  }

  #compile(plan: Plan): Compiled {
    const statement = prepare(this.#database, plan.sql);
    statement.setReturnArrays(true);
    const compiled = { statement, returnsRows: statement.columns().length > 0 };
    if (plan.isCached) plan.compiled = compiled;
    return compiled;
  }

  #countChanges(reported: Changes | undefined): number {
    const { changes, lastInsertRowid } =
      reported ?? this.own("SELECT changes() AS changes, last_insert_rowid() AS lastInsertRowid")!;
    this.lastInsertRowid = lastInsertRowid as bigint;
    return Number(changes);
  }

  #explain(error: Error): Error {
    const { message } = error;
    if (this.#refusal) return new SqlError(this.#refusal);
    if (/^no such (table|module): sqlite_dbpage$/i.test(message)) return new SqlError(NO_RAW_PAGES);
    if (STORAGE_FAILURES.some((code) => hasErrorCode(error, code))) return new CacheError(message);
    switch (message) {
      case "out of memory":
        return new CacheError(`${message}: sort, group or join fewer rows in one statement.`);
      case "string or blob too big":
        return new SqlError(`${message}: a row holds ${MAX_VALUE_BYTES} bytes at most. Split it.`);
      case "database or disk is full":
        return new FullError(
          `${message}: a cubby holds ${this.limits.cubbyBytes} bytes at most. ` +
            "Delete rows, raise limits.cubbyBytes, or check the server's free space.",
        );
      default:
        return new SqlError(message);
    }
  }
}

/** A batch is planned before it runs, so it may still hold this plan, and then compiles it again. */
function uncache(plan: Plan): void {
  plan.compiled?.statement.close();
  plan.compiled = undefined;
  plan.isCached = false;
}
