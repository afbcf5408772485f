import { isRecord } from "../protocol/json.js";
import { type Statement, type StatementResult, type WireValue, rowsOf } from "../protocol/sql.js";
import type { BatchStatement, CubbyHandle, ExecResult, SqlValue } from "../sdk/cubby.js";
import { isBytes, toBase64 } from "./bytes.js";
import type { Effects } from "./effects.js";

export function createCubby(effects: Effects, alias: string): CubbyHandle {
  const run = (statements: Statement[], wantsRows: boolean): Promise<StatementResult[]> =>
    effects.call({ kind: "sql", alias, statements, wantsRows });
  return {
    async query<Row>(sql: string, params: unknown) {
      const [result] = await run([toStatement(sql, params)], true);
      return objectsOf(result!) as Row[];
    },
    async values<Row>(sql: string, params: unknown) {
      const [result] = await run([toStatement(sql, params)], true);
      return listsOf(result!) as Row[];
    },
    async exec(sql, params) {
      const [result] = await run([toStatement(sql, params)], false);
      return countsOf(result!);
    },
    async batch(statements) {
      if (!Array.isArray(statements)) throw new TypeError("batch takes a list of statements.");
      const results = await run(statements.map(toBatchStatement), true);
      return results.map((result) => ({ ...countsOf(result), rows: objectsOf(result) }));
    },
  };
}

function objectsOf(result: StatementResult): Record<string, SqlValue>[] {
  const twice = result.table?.columns.find((name, index, all) => all.indexOf(name) !== index);
  if (twice === undefined) return rowsOf(result, fromWire);
  throw new TypeError(
    `The SQL ran, but gave two columns named "${twice}", and a row can hold only one. ` +
      "Rename one with AS, or use values() for rows as lists.",
  );
}

function listsOf({ table }: StatementResult): SqlValue[][] {
  if (!table) return [];
  const { length } = table.columns;
  return Array.from({ length: table.values.length / length }, (_, row) =>
    table.values.slice(row * length, (row + 1) * length).map(fromWire),
  );
}

function toBatchStatement(statement: BatchStatement): Statement {
  if (typeof statement === "string") return { sql: statement };
  if (Array.isArray(statement)) return toStatement(statement[0] as string, statement[1]);
  if (isRecord(statement) && "sql" in statement)
    return toStatement(statement.sql, statement.params);
  throw new TypeError("Each statement of a batch is SQL text, [sql, params] or { sql, params }.");
}

export function toStatement(sql: string, params: unknown): Statement {
  if (params === undefined) return { sql };
  if (Array.isArray(params)) {
    return { sql, params: Array.from(params, (value, index) => toWire(value, `${index + 1}`)) };
  }
  if (!isRecord(params) || isBytes(params) || params instanceof Date) {
    throw new TypeError("SQL parameters go in a list, or in an object if they are named.");
  }
  const named = Object.entries(params).map(([name, value]) => [name, toWire(value, name)] as const);
  return { sql, params: Object.fromEntries(named) };
}

function toWire(value: unknown, name: string): WireValue {
  if (value === null || typeof value === "string") return value;
  if (typeof value === "boolean") return Number(value);
  if (typeof value === "bigint") return { int: String(value) };
  if (typeof value === "number" && !Number.isNaN(value)) {
    return Number.isFinite(value) ? value : { real: String(value) };
  }
  if (isBytes(value)) return { blob: toBase64(value) };
  throw new TypeError(`SQL parameter ${name} is ${adviceFor(value)}.`);
}

function adviceFor(value: unknown): string {
  if (value instanceof Date) return "a Date. Pass its getTime() or toISOString()";
  if (typeof value !== "object") {
    return `${typeof value === "number" ? "NaN" : typeof value}. Pass null for no value`;
  }
  const isTemporal = Object.prototype.toString.call(value).startsWith("[object Temporal.");
  return isTemporal
    ? "a Temporal value. Pass its toString()"
    : "an object. Pass JSON.stringify of it";
}

export function fromWire(value: WireValue): SqlValue {
  if (typeof value !== "object" || value === null) return value;
  if ("blob" in value) return Uint8Array.fromBase64(value.blob);
  return "int" in value ? BigInt(value.int) : Number(value.real);
}

function countsOf({ changes, lastInsertRowid }: StatementResult): ExecResult {
  return { changes, lastInsertRowid: fromWire(lastInsertRowid) as number | bigint };
}
