/** Reads every table of a cubby, a page of rows at a time, through the SQL that agents may use. */
import {
  type Row,
  type Statement,
  type StatementResult,
  type WireValue,
  rowsOf,
} from "../../protocol/sql.js";

export type Query = (statement: Statement) => Promise<StatementResult>;

export interface Table {
  name: string;
  hasRowid: boolean;
}

const PAGE_CHARS = 256 * 1024;
const MAX_PAGE_ROWS = 2000;
const ROWID_NAMES = ["rowid", "_rowid_", "oid"];

/** Without SQLite's own tables, and those in which a virtual table keeps its index. */
export async function listTables(query: Query): Promise<Table[]> {
  return rowsOf(await query({ sql: "PRAGMA main.table_list" }))
    .filter(({ type }) => type === "table" || type === "virtual")
    .map(({ name, wr }) => ({ name: name as string, hasRowid: wr === 0 }))
    .filter(({ name }) => !name.startsWith("sqlite_"));
}

/** Each page is rows as JSON. It starts at the last one's key, so none costs more than the first. */
export async function* readRows(query: Query, table: Table): AsyncGenerator<string[]> {
  const keys = await keyColumns(query, table);
  const aliases = keys.map((_, index) => `dormer key ${index}`);
  const selected = keys.map((key, index) => `${key} AS ${identifier(aliases[index]!)}`);
  const select = `SELECT *, ${selected.join()} FROM ${identifier(table.name)}`;
  const isLater = `WHERE (${keys.join()}) > (${keys.map(() => "?").join()})`;

  let after: WireValue[] = [];
  let limit = 1;
  for (;;) {
    const sql = `${select} ${after.length > 0 ? isLater : ""} ORDER BY ${keys.join()} LIMIT ?`;
    let rows: Row[];
    try {
      rows = rowsOf(await query({ sql, params: [...after, limit] }));
    } catch (error) {
      if (limit === 1) throw error;
      // These rows may be too large for one result.
      limit = 1;
      continue;
    }
    if (rows.length === 0) return;
    after = aliases.map((alias) => rows.at(-1)![alias]!);
    const page = rows.map((row) => JSON.stringify(without(row, aliases)));
    yield page;
    if (rows.length < limit) return;
    const rowChars = page.reduce((sum, row) => sum + row.length, 0) / page.length;
    limit = Math.min(limit * 8, MAX_PAGE_ROWS, Math.ceil(PAGE_CHARS / rowChars));
  }
}

async function keyColumns(query: Query, { name, hasRowid }: Table): Promise<string[]> {
  const columns = rowsOf(await query({ sql: `PRAGMA table_xinfo(${identifier(name)})` }));
  const taken = columns.map((column) => (column.name as string).toLowerCase());
  const rowid = hasRowid && ROWID_NAMES.find((candidate) => !taken.includes(candidate));
  if (rowid) return [rowid];
  return columns
    .filter(({ pk }) => pk !== 0)
    .sort((a, b) => (a.pk as number) - (b.pk as number))
    .map((column) => identifier(column.name as string));
}

function without(row: Row, names: string[]): Row {
  return Object.fromEntries(Object.entries(row).filter(([name]) => !names.includes(name)));
}

function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
