/**
 * Keeps deleted data from staying readable in the files. SQLite zeroes what it frees, with one
 * exception: the pages that the tail frees in passing keep their text until they are used again.
 */
import type { Database } from "./driver.js";
import { BUSY_TIMEOUT_MS } from "./open-database.js";

/** Zeroing these pages would make a busy server's commits write half as much again. */
export function withoutZeroingPages(database: Database, work: () => void): void {
  database.exec("PRAGMA secure_delete = FAST");
  try {
    work();
  } finally {
    database.exec("PRAGMA secure_delete = ON");
  }
}

/** Drops the old copies of pages. A backup tool that is reading them is not waited for. */
export function emptyWriteAheadLog(database: Database): void {
  database.exec("PRAGMA busy_timeout = 0");
  try {
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  } finally {
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }
}
