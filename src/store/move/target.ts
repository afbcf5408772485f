/** A PostgreSQL store that is being moved into. No server will open it until `finish`. */
import { openConnection, type ConnectionOptions } from "../postgres/connection.js";
import { Database, type Query } from "../postgres/database.js";
import { applyMigrations, lockFormat } from "../postgres/migrations.js";
import { Packer } from "../postgres/packer.js";
import { postgresStore } from "../postgres/postgres-store.js";
import { raw, sql } from "../postgres/sql.js";
import type { Store } from "../store.js";

/** The move writes as a node, since only a node can hold a claim. */
const NODE = "dormer move";
/** Every other row belongs to one of theirs. */
const ROOT_TABLES = ["sessions", "named_values", "shared_cubbies", "usage", "bundles"];
const EVERY_TABLE = [...ROOT_TABLES, "segments", "marks", "journals", "nodes"];

export interface Target {
  address: string;
  store: Store;
  /** Resolves once the logs of the branches released so far are compressed. */
  packed(): Promise<void>;
  /** Gives the planner its statistics, which it would otherwise lack for a minute. */
  analyze(): Promise<void>;
  finish(): Promise<void>;
  close(): Promise<void>;
}

export async function openTarget(url: string): Promise<Target> {
  const options = { url, name: NODE };
  const database = new Database(options);
  const { address, slowQuery } = database;
  const packer = new Packer(database.query);
  const store = postgresStore(database, () => NODE, packer);
  let unlock = async (): Promise<void> => {};
  const close = (): Promise<void> => store.close().finally(unlock);
  try {
    await database.query(sql`SELECT`);
    unlock = await lockOutOtherMoves(options, address);
    await database.slowTransaction((query) => begin(query, address));
  } catch (error) {
    await close();
    throw error;
  }
  return {
    address,
    store,
    packed: () => packer.drain(),
    analyze: async () =>
      void (await slowQuery(raw(`ANALYZE ${EVERY_TABLE.join()}, branches, session_terms`))),
    finish: () =>
      database.slowTransaction(async (query) => {
        await refuseLiveNodes(query, address);
        await query(sql`DELETE FROM nodes WHERE id = ${NODE}`);
        await query(sql`UPDATE store_format SET is_moving = false`);
      }),
    close,
  };
}

/** The lock goes with its connection, however the process ends. */
async function lockOutOtherMoves(
  options: ConnectionOptions,
  address: string,
): Promise<() => Promise<void>> {
  const client = await openConnection(options);
  const { rowCount } = await client.query(
    "SELECT WHERE pg_try_advisory_lock(hashtext('dormer.move'))",
  );
  if (rowCount === 1) return () => client.end();
  await client.end();
  throw new Error(`Another dormer move is writing to ${address}. Wait for it to end.`);
}

async function begin(query: Query, address: string): Promise<void> {
  const format = await lockFormat(query, address);
  await applyMigrations(query, format);
  await refuseLiveNodes(query, address);
  if (!format?.is_moving) await refuseData(query, address);
  await query(raw(`TRUNCATE ${EVERY_TABLE.join()} CASCADE`));
  await query(sql`UPDATE store_format SET is_moving = true`);
  await query(sql`INSERT INTO nodes (id, expires_at) VALUES (${NODE}, now())`);
}

async function refuseLiveNodes(query: Query, address: string): Promise<void> {
  await query(sql`SELECT pg_advisory_xact_lock(hashtext('dormer.membership'))`);
  const live = await query(sql`SELECT FROM nodes WHERE expires_at > now()`);
  if (live.length === 0) return;
  throw new Error(`A server is running on the store at ${address}. Move into a new database.`);
}

async function refuseData(query: Query, address: string): Promise<void> {
  const anyRow = ROOT_TABLES.map((table) => `SELECT FROM ${table}`).join(" UNION ALL ");
  const rows = await query(raw(`${anyRow} LIMIT 1`));
  if (rows.length === 0) return;
  throw new Error(
    `The store at ${address} already holds data, and is untouched. Move into a new database.`,
  );
}
