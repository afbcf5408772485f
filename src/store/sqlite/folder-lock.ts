import { join } from "node:path";
import { Database, SQLITE_BUSY, hasErrorCode } from "./driver.js";

/** Long enough that, of two servers started together, one wins. */
const WAIT_MS = 250;

/**
 * Keeps other servers out of a data folder until the returned function is called. The lock is an
 * open transaction on an empty file, so the system drops it however the process ends, and the
 * database itself stays open to backup tools.
 */
export function lockFolder(
  directory: string,
  remedy = "Stop that server, or give this one its own folder with --data.",
): () => void {
  const lock = new Database(join(directory, "dormer.lock"));
  try {
    lock.exec(`PRAGMA busy_timeout = ${WAIT_MS}; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE`);
  } catch (error) {
    lock.close();
    if (!hasErrorCode(error, SQLITE_BUSY)) throw error;
    throw new Error(`Another Dormer server is using the data folder ${directory}. ${remedy}`, {
      cause: error,
    });
  }
  return () => lock.close();
}
