import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openDatabase } from "../../src/store/sqlite/open-database.js";
import { sqliteStore } from "../../src/store/sqlite/sqlite-store.js";
import { FOLD_LIMITS } from "../../src/store/sqlite/tail.js";

/** Each commit folds all that came before it. */
export const FOLD_AT_ONCE = { ...FOLD_LIMITS, branches: 0 };

export function temporaryFolder() {
  const directory = mkdtempSync(join(tmpdir(), "dormer-store-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

/** A store with its connection in reach. Closing `database` alone leaves what a crash would. */
export function openParts(path = ":memory:", limits = FOLD_LIMITS) {
  const database = openDatabase(path);
  return { database, store: sqliteStore(database, limits) };
}

/** For `simulate`. */
export function sqliteAt(path, limits = FOLD_LIMITS) {
  let database;
  return {
    open() {
      const parts = openParts(path, limits);
      database = parts.database;
      database.exec("PRAGMA synchronous = OFF");
      return parts.store;
    },
    // A limit below the file's size means that it may not grow.
    setFull: (isFull) => database.exec(`PRAGMA max_page_count = ${isFull ? 1 : 1_000_000}`),
    crash: () => database.close(),
  };
}
