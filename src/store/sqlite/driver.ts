/** The store's use of SQLite. A number binds as a REAL, and STRICT tables make it an INTEGER. */
import { DatabaseSync, type StatementSync } from "node:sqlite";

export { hasErrorCode } from "../../system/sqlite-error.js";
export { quote, unquote } from "../names.js";

export type SqlValue = string | number | Uint8Array | null;

interface Changes {
  changes: number;
  lastInsertRowid: number;
}

export const SQLITE_BUSY = 5;
export const SQLITE_NOTADB = 26;

/** A connection that prepares each statement once. */
export class Database {
  readonly #connection: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();

  constructor(path: string) {
    this.#connection = new DatabaseSync(path);
  }

  get inTransaction(): boolean {
    return this.#connection.isTransaction;
  }

  /** Runs any number of statements that take no values. */
  exec(sql: string): void {
    this.#connection.exec(sql);
  }

  /** Only for a connection that is about to close: it leaves SQLite's defensive mode off. */
  setSchemaVersion(version: number): void {
    this.#connection.enableDefensive(false);
    this.exec(`PRAGMA schema_version = ${version}`);
  }

  run(sql: string, ...values: SqlValue[]): Changes {
    return this.#prepare(sql).run(...values) as Changes;
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#prepare(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#prepare(sql).all(...values) as Row[];
  }

  /** Reads rows as they are asked for. It has a statement of its own, so several may be open. */
  *iterate<Row>(sql: string, ...values: SqlValue[]): Generator<Row> {
    using statement = this.#connection.prepare(sql) as StatementSync & Disposable;
    yield* statement.iterate(...values) as Iterable<Row>;
  }

  close(): void {
    this.#connection.close();
  }

  #prepare(sql: string): StatementSync {
    return this.#statements.getOrInsertComputed(sql, () => this.#connection.prepare(sql));
  }
}

export function blobText(blob: Uint8Array): string {
  return Buffer.from(blob.buffer, blob.byteOffset, blob.byteLength).toString();
}
