/** What comes out of SQLite. An integer is a `bigint` only if a number cannot hold it exactly. */
export type SqlValue = null | string | number | bigint | Uint8Array;

/** A boolean is stored as 0 or 1. */
export type SqlParameter = SqlValue | boolean | ArrayBuffer;

/** A list for `?`, or an object for `:name`. */
export type SqlParameters = readonly SqlParameter[] | Readonly<Record<string, SqlParameter>>;

export interface ExecResult {
  changes: number;
  lastInsertRowid: number | bigint;
}

export type BatchStatement =
  string | readonly [sql: string, params?: SqlParameters] | { sql: string; params?: SqlParameters };

export interface BatchResult extends ExecResult {
  rows: Record<string, SqlValue>[];
}

/** Each call is one statement and one transaction, and never runs twice. */
export interface CubbyHandle {
  query<Row = Record<string, SqlValue>>(sql: string, params?: SqlParameters): Promise<Row[]>;
  /** Each row as a list of its values, as query builders want them. */
  values<Row = SqlValue[]>(sql: string, params?: SqlParameters): Promise<Row[]>;
  exec(sql: string, params?: SqlParameters): Promise<ExecResult>;
  /** Runs all of the statements, or none. */
  batch(statements: readonly BatchStatement[]): Promise<BatchResult[]>;
}
