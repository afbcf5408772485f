/** Reads a statement's rows one at a time, so that too many of them never fill the memory. */
import type { WireValue } from "../protocol/sql.js";
import type { PreparedStatement } from "./driver.js";
import { SqlError } from "./errors.js";
import { type Bindings, toWire } from "./values.js";

type WireRow = Record<string, WireValue>;

/** One call's allowance for rows, in bytes of JSON. */
export interface RowBudget {
  limit: number;
  spent: number;
}

export function readRows(
  statement: PreparedStatement,
  bindings: Bindings,
  budget: RowBudget,
): WireRow[] {
  const rows: WireRow[] = [];
  const cursor = statement.iterate(...bindings);
  try {
    for (const row of cursor) {
      // Changed in place: the row has no prototype, so any name is safe for a column.
      const wireRow = row as WireRow;
      for (const column in row) wireRow[column] = toWire(row[column]!);
      spend(budget, Buffer.byteLength(JSON.stringify(wireRow)) + 1);
      rows.push(wireRow);
    }
    return rows;
  } catch (error) {
    // Without this, the statement's next run would report the same error.
    cursor.return();
    throw error;
  }
}

function spend(budget: RowBudget, bytes: number): void {
  budget.spent += bytes;
  if (budget.spent <= budget.limit) return;
  throw new SqlError(
    `The rows come to more than ${budget.limit} bytes. Select fewer columns, ` +
      "page through them with LIMIT, or raise limits.queryResultBytes.",
  );
}
