/** A connection to one cubby. It runs an agent's statements under the rules, and the host's own. */
import type { SqlLimits, Statement, StatementResult } from "../protocol/sql.js";
import {
  type Changes,
  type Database,
  MAX_VALUE_BYTES,
  type PreparedStatement,
  type Row,
  openDatabase,
} from "./driver.js";
import { CacheError, FullError, SqlError } from "./errors.js";
import { noteClosedConnection, noteDroppedStatement } from "./garbage.js";
import { type ParsedStatement, ROW_CHANGING_VERBS, parseStatement } from "./parse.js";
import { Recent } from "./recent.js";
import { type Compiled, type RowBudget, readTable } from "./rows.js";
import { NO_RAW_PAGES, NO_VACUUM, refusalOf } from "./rules.js";
import { bind, emptied, toWire } from "./values.js";

const CACHED_STATEMENTS = 64;
/** How much SQL, and how much of its last parameters, a cached statement may hold on to. */
const CACHED_BYTES = 4096;

const ALLOW = 0;
const DENY = 1;

/** Told by their messages, because one driver gives no code for an error met among the rows. */
const STORAGE_FAILURE =
  /^(disk I\/O error|database disk image is malformed|file is not a database)/;

export interface Plan extends ParsedStatement {
  isCached?: boolean;
  compiled?: Compiled;
}

export class Connection {
  readonly #database: Database;
  readonly #plans = new Recent<Plan>(CACHED_STATEMENTS, ({ sql }) => noteDroppedStatement(sql));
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
      return refusal ? DENY : ALLOW;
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
    const { sql, bindings, bytes } = bind(plan, params);
    let compiled: Compiled | undefined;
    let table: StatementResult["table"];
    let changed: Changes | undefined;
    this.#running = plan;
    try {
      compiled = this.#compile(plan, sql);
      if (budget && compiled.returnsRows) table = readTable(compiled, bindings, budget);
      else changed = compiled.statement.run(...bindings);
    } catch (error) {
      throw this.#explain(error as Error);
    } finally {
      this.#running = this.#refusal = undefined;
      // SQLite keeps a copy of each parameter until another is bound in its place.
      if (bytes > CACHED_BYTES) compiled?.statement.iterate(...emptied(bindings)).return();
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
      const statement = this.#ownStatements.get(sql) ?? this.#database.prepare(sql);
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
    noteClosedConnection();
  }

  /** An agent cannot tell when its connection was replaced, so `last_insert_rowid()` carries over. */
  #restoreLastInsertRowid(): void {
    this.#database.exec(`
      CREATE TEMP TABLE carried (unused);
      INSERT INTO temp.carried (rowid) VALUES (${this.lastInsertRowid});
      DROP TABLE temp.carried;
    `);
  }

  #compile(plan: Plan, sql: string): Compiled {
    const isCached = plan.isCached && sql === plan.sql;
    if (isCached && plan.compiled) return plan.compiled;
    const statement = this.#database.prepare(sql);
    statement.setReturnArrays(true);
    const compiled = { statement, returnsRows: statement.columns().length > 0 };
    if (isCached) plan.compiled = compiled;
    else noteDroppedStatement(sql);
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
    if (STORAGE_FAILURE.test(message)) return new CacheError(message);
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
