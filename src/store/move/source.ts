import { statSync } from "node:fs";
import { join } from "node:path";
import { Core } from "../sqlite/core.js";
import type { Database } from "../sqlite/driver.js";
import { lockFolder } from "../sqlite/folder-lock.js";
import { Inventory } from "../sqlite/inventory.js";
import { openDatabase } from "../sqlite/open-database.js";
import { storeOver } from "../sqlite/sqlite-store.js";
import { FOLD_LIMITS } from "../sqlite/tail.js";
import type { Store } from "../store.js";

export interface Source {
  /** It refuses to write. Closing it lets servers into the folder again. */
  store: Store;
  inventory: Inventory;
}

export function openSource(directory: string): Source {
  const path = join(directory, "dormer.db");
  if (!statSync(path, { throwIfNoEntry: false })?.size) {
    throw new Error(`There is no database at ${path}. Give the server's data folder with --data.`);
  }
  const unlock = lockFolder(
    directory,
    "Stop it first: what it stored meanwhile would be left behind.",
  );
  let database: Database | undefined;
  try {
    database = openDatabase(path);
    database.exec("PRAGMA query_only = ON");
    const core = new Core(database, FOLD_LIMITS);
    return { store: storeOver(core, unlock), inventory: new Inventory(core.tables) };
  } catch (error) {
    database?.close();
    unlock();
    throw error;
  }
}
