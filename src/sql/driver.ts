/** Opens a cubby's file with the SQLite driver, set up so that every change passes through its WAL. */
import { pathToFileURL } from "node:url";
import { PAGE_BYTES } from "../protocol/sql.js";
import { sqliteDriver } from "../system/sqlite.js";
import type { Access } from "./rules.js";
import type { Bindings, SqlValue } from "./values.js";

export type Row = Record<string, SqlValue>;

export interface Changes {
  changes: bigint;
  lastInsertRowid: bigint;
}

export interface PreparedStatement {
  run(...bindings: Bindings): Changes;
  get(): Row | undefined;
  /** Only after `setReturnArrays`. */
  iterate(...bindings: Bindings): Generator<SqlValue[], void>;
  setReturnArrays(enabled: true): void;
  columns(): { name: string }[];
}

export interface Database {
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare(sql: string): PreparedStatement;
  setAuthorizer(authorize: ((...access: Access) => number) | null): void;
  close(): void;
}

interface Driver {
  DatabaseSync: new (location: string, options: object) => Database;
}

export const MAX_VALUE_BYTES = 64 * 2 ** 20;
const PAGE_CACHE_KB = 1024;

/**
 * Each open file has a name that nobody else knows, so it needs no lock. A lock would also do harm:
 * one driver keeps it after `close`, until the connection's statements are garbage collected.
 */
const UNLOCKED_VFS = process.platform === "win32" ? "win32-none" : "unix-none";

const OPTIONS = {
  readBigInts: true,
  allowBareNamedParameters: false,
  defensive: true,
  limits: { length: MAX_VALUE_BYTES, sqlLength: MAX_VALUE_BYTES, variableNumber: 32766, attach: 0 },
};

export function openDatabase(path: string, maxBytes: number): Database {
  const { DatabaseSync } = sqliteDriver() as Driver;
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
