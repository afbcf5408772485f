import type { Store } from "../store.js";
import type { ConnectionOptions } from "./connection.js";
import { Database } from "./database.js";
import { migrate } from "./migrations.js";
import { postgresStore } from "./postgres-store.js";

export interface PostgresOptions extends ConnectionOptions {
  /** This node's id in the table `nodes`. It changes when the node has had to join again. */
  node: () => string;
}

/** Opens the schema `dormer` of a database, creating or migrating it if need be. */
export async function openPostgresStore(options: PostgresOptions): Promise<Store> {
  const database = new Database(options);
  try {
    await migrate(database);
  } catch (error) {
    await database.close();
    throw error;
  }
  return postgresStore(database, options.node);
}
