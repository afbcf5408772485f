/**
 * The store's use of a SQLite driver. The two drivers differ in how they bind numbers
 * (1 is an INTEGER in one and a REAL in the other), which STRICT tables even out.
 */
import { sqliteDriver } from "../../system/sqlite.js";

export { quote, unquote } from "../names.js";

export type SqlValue = string | number | Uint8Array | null;

interface Statement {
  run(...values: SqlValue[]): { changes: number; lastInsertRowid: number };
  get(...values: SqlValue[]): unknown;
  all(...values: SqlValue[]): unknown[];
  iterate(...values: SqlValue[]): Iterable<unknown>;
}

interface Connection {
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

interface Driver {
  DatabaseSync: new (path: string) => Connection;
}

export const SQLITE_BUSY = 5;
export const SQLITE_NOTADB = 26;

/** A connection that prepares each statement once. */
export class Database {
  readonly #connection: Connection;
  readonly #statements = new Map<string, Statement>();
  readonly #iterating = new Set<Statement>();

  constructor(path: string) {
    const driver = sqliteDriver() as Driver;
    this.#connection = new driver.DatabaseSync(path);
  }

  get inTransaction(): boolean {
    return this.#connection.isTransaction;
  }

  /** Runs any number of statements that take no values. */
  exec(sql: string): void {
    this.#connection.exec(sql);
  }

  run(sql: string, ...values: SqlValue[]): { changes: number; lastInsertRowid: number } {
    return this.#prepare(sql, values).run(...values);
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#prepare(sql, values).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#prepare(sql, values).all(...values) as Row[];
  }

  /** Reads rows as they are asked for. It has a statement of its own, so several may be open. */
  *iterate<Row>(sql: string, ...values: SqlValue[]): Generator<Row> {
    const statement = this.#connection.prepare(sql);
    // The driver's iterator alone does not keep its statement from being collected.
    this.#iterating.add(statement);
    try {
      yield* statement.iterate(...values) as Iterable<Row>;
    } finally {
      this.#iterating.delete(statement);
    }
  }

  close(): void {
    this.#connection.close();
  }

  #prepare(sql: string, values: SqlValue[]): Statement {
    if (values.some((value) => typeof value === "string" && value.includes("\0"))) {
      throw new TypeError("SQLite would cut this text at its NUL character. Bind quote(text).");
    }
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#connection.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}

export function blobText(blob: Uint8Array): string {
  return Buffer.from(blob.buffer, blob.byteOffset, blob.byteLength).toString();
}

export function hasErrorCode(error: unknown, primaryCode: number): boolean {
  const { errcode = 0 } = error as { errcode?: number };
  return (errcode & 0xff) === primaryCode;
}
