/** Opens the store, and with a replica restores it first and replicates it afterwards. */
import { openSqliteStore } from "../store/sqlite/index.js";
import type { Store } from "../store/store.js";
import type { Closers } from "./closers.js";
import type { Log, ServerOptions } from "./options.js";
import { Replica } from "./replication/replica.js";
import { Replicator } from "./replication/replicator.js";

export interface Storage {
  store: Store;
  replicator?: Replicator;
}

export async function openStorage(
  { data, replica: url, env }: ServerOptions,
  log: Log,
  closers: Closers,
): Promise<Storage> {
  const replica = url ? new Replica(url, data, { ...process.env, ...env?.() }) : undefined;
  const wasRestored = await replica?.restoreIfMissing(log);
  const store = await openSqliteStore({ directory: data });
  closers.add(() => store.close());
  if (!replica) return { store };

  await replica.claimFor(store, wasRestored!);
  const replicator = new Replicator(replica, log);
  closers.add(() => replicator.close());
  return { store, replicator };
}
