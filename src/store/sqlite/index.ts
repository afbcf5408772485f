import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Clock } from "../../protocol/clock.js";
import type { Store } from "../store.js";
import { Core } from "./core.js";
import type { Database } from "./driver.js";
import { lockFolder } from "./folder-lock.js";
import { openDatabase } from "./open-database.js";
import { guardAgainstStaleLog } from "./stale-log.js";
import { sqliteStore, storeOver } from "./sqlite-store.js";
import { FOLD_LIMITS } from "./tail.js";

/** Opens `dormer.db` in a data folder, creating both if need be, or a store that is never saved. */
export async function openSqliteStore(
  options: { directory: string } | { memory: true; clock?: Clock },
): Promise<Store> {
  if ("memory" in options) {
    return storeOver(new Core(openDatabase(":memory:"), FOLD_LIMITS, options.clock));
  }

  await mkdir(options.directory, { recursive: true, mode: 0o700 });
  const unlock = lockFolder(options.directory);
  let database: Database | undefined;
  try {
    const path = join(options.directory, "dormer.db");
    // The folder may be an existing one that others can read. SQLite's side files copy this mode.
    await writeFile(path, "", { flag: "a", mode: 0o600 });
    const endGuard = await guardAgainstStaleLog(path);
    database = openDatabase(path);
    return sqliteStore(database, FOLD_LIMITS, () => {
      endGuard();
      unlock();
    });
  } catch (error) {
    database?.close();
    unlock();
    throw error;
  }
}
