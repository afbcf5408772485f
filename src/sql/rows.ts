/** Reads a statement's rows one at a time, so that too many of them never fill the memory. */
import type { StatementResult, WireValue } from "../protocol/sql.js";
import type { PreparedStatement } from "./driver.js";
import { SqlError } from "./errors.js";
import { type Bindings, toWire } from "./values.js";

/** Matches all but the characters that take one byte in JSON. */
const NOT_PLAIN = /[^ !#-[\]-~]/;

/** One call's allowance for rows, in bytes of JSON with an object for each. */
export interface RowBudget {
  limit: number;
  spent: number;
}

export interface Compiled {
  /** It must return arrays: the driver's own objects take twice as long to make. */
  statement: PreparedStatement;
  returnsRows: boolean;
  /** Forgotten whenever SQLite compiles the statement again, as after a change to its tables. */
  columns?: Columns;
}

interface Columns {
  names: string[];
  /** What a row takes without its values. */
  bytes: number;
}

export function readTable(
  compiled: Compiled,
  bindings: Bindings,
  budget: RowBudget,
): StatementResult["table"] {
  const values: WireValue[] = [];
  const cursor = compiled.statement.iterate(...bindings);
  let columns: Columns | undefined;
  try {
    for (const row of cursor) {
      // Not before the first row, by when a statement has followed any change to its tables.
      columns ??= compiled.columns ??= columnsOf(compiled.statement);
      spend(budget, columns.bytes);
      for (const stored of row) {
        const value = toWire(stored);
        spend(budget, jsonBytes(value));
        values.push(value);
      }
    }
    return columns && { columns: columns.names, values };
  } catch (error) {
    // Without this, the statement's next run would report the same error.
    cursor.return();
    throw error;
  }
}

function columnsOf(statement: PreparedStatement): Columns {
  const names = statement.columns().map(({ name }) => name);
  return { names, bytes: names.reduce((sum, name) => sum + jsonBytes(name) + ":,".length, 2) };
}

function jsonBytes(value: WireValue): number {
  if (typeof value === "number") return String(value).length;
  if (typeof value === "string" && !NOT_PLAIN.test(value)) return value.length + '""'.length;
  return Buffer.byteLength(JSON.stringify(value));
}

function spend(budget: RowBudget, bytes: number): void {
  budget.spent += bytes;
  if (budget.spent <= budget.limit) return;
  throw new SqlError(
    `The rows come to more than ${budget.limit} bytes. Select fewer columns, ` +
      "page through them with LIMIT, or raise limits.queryResultBytes.",
  );
}
