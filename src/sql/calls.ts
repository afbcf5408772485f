/** The two things that an agent does to a cubby: run statements, and apply migrations. */
import type { Migration, Statement, StatementResult } from "../protocol/sql.js";
import type { Connection, Plan } from "./connection.js";
import { SqlError, at } from "./errors.js";
import { parseScript } from "./parse.js";

/** Migrations written for other tools open their own transaction. They already have one here. */
const IGNORED_IN_MIGRATIONS = [
  /^(BEGIN|COMMIT|END)(\s+(DEFERRED|IMMEDIATE|EXCLUSIVE))?(\s+TRANSACTION)?$/i,
  /^PRAGMA\s+(main\.)?foreign_keys\s*([=(]\s*['"]?\w+['"]?\s*\)?)?$/i,
];

function mapBatch<Item, Result>(
  items: Item[],
  work: (item: Item, index: number) => Result,
): Result[] {
  if (items.length === 1) return items.map(work);
  return items.map((item, index) => at(`at index ${index} of the batch`, () => work(item, index)));
}

export function planStatements(connection: Connection, statements: Statement[]): Plan[] {
  return mapBatch(statements, ({ sql }) => connection.plan(sql));
}

export function runStatements(
  connection: Connection,
  plans: Plan[],
  statements: Statement[],
  wantsRows: boolean,
): StatementResult[] {
  const budget = wantsRows ? { limit: connection.limits.queryResultBytes, spent: 0 } : undefined;
  const runAll = (): StatementResult[] =>
    mapBatch(plans, (plan, index) => connection.execute(plan, statements[index]!.params, budget));

  // Only `exec` does without a transaction, unless it is a pragma whose setting ends with one.
  // Otherwise the rows may prove too large, or a batch may fail with some of them written.
  const needsTransaction = (plan: Plan): boolean =>
    plan.mayWrite && (plans.length > 1 || plan.verb === "PRAGMA" || wantsRows);
  return plans.some(needsTransaction) ? connection.transaction(runAll) : runAll();
}

export function applyMigrations(connection: Connection, migrations: Migration[]): void {
  // With foreign keys on, rebuilding a table would cascade into the tables that refer to it.
  connection.enforceForeignKeys(false);
  try {
    connection.transaction(() => {
      for (const { name, sql } of migrations) {
        at(`in migration ${name}`, () => runScript(connection, sql));
      }
      const names = migrations.map(({ name }) => name).join(", ");
      at(`after migration ${names}`, () => checkForeignKeys(connection));
    });
  } finally {
    connection.enforceForeignKeys(true);
  }
}

function runScript(connection: Connection, script: string): void {
  for (const statement of parseScript(script)) {
    if (IGNORED_IN_MIGRATIONS.some((pattern) => pattern.test(statement.sql))) continue;
    connection.execute(statement);
  }
}

function checkForeignKeys(connection: Connection): void {
  const violation = connection.own("PRAGMA foreign_key_check");
  if (!violation) return;
  throw new SqlError(
    `FOREIGN KEY constraint failed: a row of ${String(violation.table)} refers to a missing row ` +
      `of ${String(violation.parent)}. Make the migration fix or delete such rows.`,
  );
}
