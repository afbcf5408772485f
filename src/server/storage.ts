/** Opens the store: PostgreSQL, or SQLite, which a replica restores first and copies afterwards. */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { Cluster } from "../cluster/cluster.js";
import { lockFolder } from "../store/sqlite/folder-lock.js";
import { openSqliteStore } from "../store/sqlite/index.js";
import type { Store } from "../store/store.js";
import type { Closers } from "./closers.js";
import type { Log, ServerOptions } from "./options.js";
import { Replica } from "./replication/replica.js";
import { Replicator } from "./replication/replicator.js";
import { requireSharedSecret } from "./secret.js";

export interface Storage {
  store: Store;
  replicator?: Replicator;
  cluster?: Cluster;
}

export function openStorage(options: ServerOptions, log: Log, closers: Closers): Promise<Storage> {
  return (options.store ? joinCluster : openFolder)(options, log, closers);
}

async function openFolder(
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

async function joinCluster(options: ServerOptions, log: Log, closers: Closers): Promise<Storage> {
  if (options.replica) {
    throw new Error("--replica copies a SQLite store. With --store, back up PostgreSQL instead.");
  }
  const secret = requireSharedSecret(options);
  // The folder holds only caches, but two nodes must not write the same ones.
  mkdirSync(options.data, { recursive: true, mode: 0o700 });
  const unlock = lockFolder(options.data);
  closers.add(async () => unlock());

  // The driver is loaded only by a server that needs it.
  const { openPostgresStore } = await import("../store/postgres/index.js");
  const { Cluster } = await import("../cluster/cluster.js");
  const connection = { url: options.store!, name: `dormer ${randomUUID()}` };
  const store = await openPostgresStore({ ...connection, node: () => cluster.member.id });
  closers.add(() => store.close());
  const warn = (text: string): void => log({ level: "warn", text });
  const cluster: Cluster = new Cluster({ ...connection, secret, warn });
  closers.add(() => cluster.leave());
  await cluster.join(succeedTo(options.data, connection.name));
  return { store, cluster };
}

/** Gives the name of the last node in this folder. It is dead, so its lease need not be waited out. */
function succeedTo(data: string, name: string): string | undefined {
  const file = path.join(data, "node-name");
  const predecessor = existsSync(file) ? readFileSync(file, "utf8") : undefined;
  writeFileSync(file, name);
  return predecessor;
}
