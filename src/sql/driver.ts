/** Opens a cubby's file, set up so that every change passes through its WAL. */
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { PAGE_BYTES } from "../protocol/sql.js";
import type { Bindings, SqlValue } from "./values.js";

export type Row = Record<string, SqlValue>;

export interface Changes {
  changes: bigint;
  lastInsertRowid: bigint;
}

/** A statement of a connection that reads integers as bigints, which Node's types cannot say. */
export interface PreparedStatement {
  run(...bindings: Bindings): Changes;
  get(): Row | undefined;
  /** Only after `setReturnArrays`. */
  iterate(...bindings: Bindings): Generator<SqlValue[], void>;
  setReturnArrays(enabled: true): void;
  columns(): { name: string }[];
  close(): void;
}

export function prepare(database: DatabaseSync, sql: string): PreparedStatement {
  return database.prepare(sql) as unknown as PreparedStatement;
}

export const MAX_VALUE_BYTES = 64 * 2 ** 20;
const PAGE_CACHE_KB = 1024;

/** Each open file has a name that nobody else knows, so it needs no lock. */
const UNLOCKED_VFS = process.platform === "win32" ? "win32-none" : "unix-none";

const OPTIONS = {
  readBigInts: true,
  allowBareNamedParameters: false,
  defensive: true,
  limits: { length: MAX_VALUE_BYTES, sqlLength: MAX_VALUE_BYTES, variableNumber: 32766, attach: 0 },
};

export function openDatabase(path: string, maxBytes: number): DatabaseSync {
  const database = new DatabaseSync(`${pathToFileURL(path).href}?vfs=${UNLOCKED_VFS}`, OPTIONS);
  try {
    database.exec(`
      PRAGMA locking_mode = EXCLUSIVE;
      PRAGMA synchronous = OFF;
      PRAGMA page_size = ${PAGE_BYTES};
      PRAGMA journal_mode = WAL;
      PRAGMA wal_autocheckpoint = 0;
      PRAGMA foreign_keys = ON;
      PRAGMA temp_store = MEMORY;
      PRAGMA cache_size = -${PAGE_CACHE_KB};
      PRAGMA max_page_count = ${Math.max(1, Math.floor(maxBytes / PAGE_BYTES))};
    `);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
