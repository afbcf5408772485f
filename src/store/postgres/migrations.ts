/** Brings the schema up to date, and refuses a database that it cannot use. */
import type { Database, Query } from "./database.js";
import { MIGRATIONS } from "./schema.js";
import { raw, sql } from "./sql.js";

const OLDEST_POSTGRESQL = 14;

export interface Format {
  version: number;
  /** Set from the start of `dormer move` until its result has been checked. */
  is_moving: boolean;
}

export async function migrate(database: Database): Promise<void> {
  await database.slowTransaction(async (query) => {
    const format = await lockFormat(query, database.address);
    if (format?.is_moving) {
      throw new Error(
        `The store at ${database.address} holds a move that has not finished. ` +
          "Wait for dormer move to end, or run it again if it was cut off.",
      );
    }
    await applyMigrations(query, format);
  });
}

/** Keeps other nodes waiting until the transaction ends. Gives nothing for an empty database. */
export async function lockFormat(query: Query, address: string): Promise<Format | undefined> {
  await checkServer(query, address);
  await query(sql`SET LOCAL lock_timeout = 0`);
  await query(sql`SELECT pg_advisory_xact_lock(hashtext('dormer.format'))`);
  const tables = await query<{ name: string }>(
    sql`SELECT tablename AS name FROM pg_tables WHERE schemaname = 'dormer'`,
  );
  if (tables.length === 0) return undefined;
  if (!tables.some(({ name }) => name === "store_format")) {
    throw new Error(
      `The schema "dormer" at ${address} holds tables that are not Dormer's. It is untouched. ` +
        "Choose another database with --store.",
    );
  }
  const format = (await query<Format>(sql`SELECT version, is_moving FROM store_format`))[0]!;
  if (format.version > MIGRATIONS.length) {
    throw new Error(
      `The store at ${address} was written by a newer Dormer (format ${format.version}; this one ` +
        `reads format ${MIGRATIONS.length}). It is untouched. Upgrade Dormer.`,
    );
  }
  return format;
}

export async function applyMigrations(query: Query, format: Format | undefined): Promise<void> {
  if (format?.version === MIGRATIONS.length) return;
  if (!format) {
    // A role that was given the schema may lack the right to create one, even IF NOT EXISTS.
    const schemas = await query(sql`SELECT FROM pg_namespace WHERE nspname = 'dormer'`);
    if (schemas.length === 0) await createSchema(query);
    await query(sql`
      CREATE TABLE store_format (version integer PRIMARY KEY, is_moving boolean NOT NULL);
      INSERT INTO store_format VALUES (0, false)`);
  }
  for (const migration of MIGRATIONS.slice(format?.version)) await query(raw(migration));
  await query(sql`UPDATE store_format SET version = ${MIGRATIONS.length}`);
}

async function createSchema(query: Query): Promise<void> {
  const [role] = await query<{ name: string; may_create: boolean }>(sql`
    SELECT quote_ident(current_user) AS name,
      has_database_privilege(current_database(), 'CREATE') AS may_create`);
  if (!role!.may_create) {
    throw new Error(
      `The role ${role!.name} may not create a schema. Have the database's owner run: ` +
        `CREATE SCHEMA dormer AUTHORIZATION ${role!.name}`,
    );
  }
  await query(sql`CREATE SCHEMA dormer`);
}

async function checkServer(query: Query, address: string): Promise<void> {
  const [server] = await query<{ version: number; encoding: string }>(sql`
    SELECT current_setting('server_version_num')::int / 10000 AS version,
      current_setting('server_encoding') AS encoding`);
  const { version, encoding } = server!;
  if (version < OLDEST_POSTGRESQL) {
    throw new Error(
      `The server at ${address} is PostgreSQL ${version}. Dormer needs ${OLDEST_POSTGRESQL} or later.`,
    );
  }
  if (encoding !== "UTF8") {
    throw new Error(
      `The database at ${address} has the encoding ${encoding}, which cannot hold all text. ` +
        "Make one with: CREATE DATABASE dormer ENCODING 'UTF8' TEMPLATE template0",
    );
  }
}
