/** SQLite zeroes what it frees, but deleted data stays readable in the write-ahead log. */
import type { Database } from "./driver.js";
import { BUSY_TIMEOUT_MS } from "./open-database.js";

/** Drops the old copies of pages. A backup tool that is reading them is not waited for. */
export function emptyWriteAheadLog(database: Database): void {
  database.exec("PRAGMA busy_timeout = 0");
  try {
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  } finally {
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }
}
