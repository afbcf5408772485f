/**
 * The one place that touches a SQLite driver. The two drivers differ in how they bind numbers
 * (1 is an INTEGER in one and a REAL in the other), which STRICT tables even out.
 */
import { createRequire } from "node:module";

export type SqlValue = string | number | Uint8Array | null;

interface Statement {
  run(...values: SqlValue[]): { changes: number; lastInsertRowid: number };
  get(...values: SqlValue[]): unknown;
  all(...values: SqlValue[]): unknown[];
}

interface Connection {
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

interface Driver {
  DatabaseSync: { new (path: string): Connection; prototype: object };
}

export const SQLITE_BUSY = 5;
export const SQLITE_NOTADB = 26;

let driver: Driver | undefined;

function loadBuiltInDriver(): Driver | undefined {
  // Some Node versions warn, on loading it, that the module is experimental.
  // eslint-disable-next-line @typescript-eslint/unbound-method -- only put back, never called
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule("node:sqlite") as Driver | undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}

function loadDriver(): Driver {
  const builtIn = loadBuiltInDriver();
  if (builtIn && "setAuthorizer" in builtIn.DatabaseSync.prototype) return builtIn;
  return createRequire(import.meta.url)("@photostructure/sqlite") as Driver;
}

/** A connection that prepares each statement once. */
export class Database {
  readonly #connection: Connection;
  readonly #statements = new Map<string, Statement>();

  constructor(path: string) {
    driver ??= loadDriver();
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

/** Names are stored as JSON strings, because a driver would damage a NUL or a lone surrogate. */
export function quote(text: string): string {
  return JSON.stringify(text);
}

export function unquote(stored: string): string {
  return JSON.parse(stored) as string;
}

export function blobText(blob: Uint8Array): string {
  return Buffer.from(blob.buffer, blob.byteOffset, blob.byteLength).toString();
}

export function hasErrorCode(error: unknown, primaryCode: number): boolean {
  const { errcode = 0 } = error as { errcode?: number };
  return (errcode & 0xff) === primaryCode;
}
