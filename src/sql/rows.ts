/** Reads a statement's rows one at a time, so that too many of them never fill the memory. */
import { setOwn } from "../protocol/patch.js";
import type { WireValue } from "../protocol/sql.js";
import type { PreparedStatement } from "./driver.js";
import { SqlError } from "./errors.js";
import { type Bindings, toWire } from "./values.js";

type WireRow = Record<string, WireValue>;

/** Matches all but the characters that take one byte in JSON. */
const NOT_PLAIN = /[^ !#-[\]-~]/;

/** One call's allowance for rows, in bytes of JSON. */
export interface RowBudget {
  limit: number;
  spent: number;
}

/** The statement must return arrays: a driver's own objects take twice as long to make and send. */
export function readRows(
  statement: PreparedStatement,
  bindings: Bindings,
  budget: RowBudget,
): WireRow[] {
  const rows: WireRow[] = [];
  const cursor = statement.iterate(...bindings);
  let names: string[] | undefined;
  let bytesWithoutValues = 0;
  try {
    for (const values of cursor) {
      if (!names) {
        // Not before the first row, by when a statement has followed any change to its tables.
        names = statement.columns().map(({ name }) => name);
        bytesWithoutValues = names.reduce((sum, name) => sum + jsonBytes(name) + ":,".length, 2);
      }
      const row: WireRow = {};
      spend(budget, bytesWithoutValues);
      for (const [index, name] of names.entries()) {
        const value = toWire(values[index]!);
        spend(budget, jsonBytes(value));
        setOwn(row, name, value);
      }
      rows.push(row);
    }
    return rows;
  } catch (error) {
    // Without this, the statement's next run would report the same error.
    cursor.return();
    throw error;
  }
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
