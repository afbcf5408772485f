/**
 * The end-to-end tests run twice: on SQLite, and on PostgreSQL. There a "server" is two nodes that
 * take requests in turn, so that about half of all calls reach the node without the session.
 */
import { randomUUID } from "node:crypto";
import { cpSync, readFileSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { inject, it, onTestFinished } from "vitest";
import { startServer } from "../../src/server/index.js";
import { openDatabase } from "../../src/store/sqlite/open-database.js";
import { startBalancer } from "./balancer.js";
import { queryOnce } from "./postgres.js";

const postgresUrl = inject("postgresUrl");
const databases = new Map();

/** For a test about the data folder's own files, or about what one process does alone. */
export const itOnSqlite = postgresUrl ? () => {} : it;

/** The options that put a server on this run's store. One data folder keeps one database. */
export async function storeOptions(data) {
  if (!postgresUrl) return {};
  if (!databases.has(data)) {
    databases.set(data, await createDatabase("template1"));
  }
  return { store: new URL(databases.get(data), postgresUrl).href, secret: `the secret of ${data}` };
}

async function createDatabase(template) {
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  await queryOnce(postgresUrl, `CREATE DATABASE ${name} TEMPLATE ${template}`);
  return name;
}

/** Copies a stopped server's store. The result puts the copy in its place. */
export async function backUp(data) {
  if (postgresUrl) {
    const copy = await createDatabase(databases.get(data));
    return () => databases.set(data, copy);
  }
  const copy = `${data}-backup`;
  cpSync(data, copy, { recursive: true });
  onTestFinished(() => rmSync(copy, { recursive: true }));
  return () => {
    rmSync(data, { recursive: true });
    cpSync(copy, data, { recursive: true });
  };
}

/** Takes and gives what `startServer` does. */
export async function startOnStore(options) {
  if (!postgresUrl) return startServer(options);
  const shared = { ...options, ...(await storeOptions(options.data)), port: 0 };
  const nodes = [await startServer(shared)];
  nodes.push(await startServer({ ...shared, data: path.join(options.data, "cache", "second") }));
  const balancer = await startBalancer(() => nodes.map(({ url }) => url), options.port);
  return {
    url: balancer.url,
    deploy: async (agent) => (await Promise.all(nodes.map((node) => node.deploy(agent))))[0],
    async close() {
      await Promise.all(nodes.map((node) => node.close()));
      await balancer.close();
    },
  };
}

/** What the store holds, as its files or its rows. */
export async function storedBytes(data) {
  if (!postgresUrl) {
    const files = readdirSync(data, { withFileTypes: true }).filter((entry) => entry.isFile());
    return files.map(({ name }) => readFileSync(path.join(data, name)));
  }
  const { store } = await storeOptions(data);
  const tables = await queryOnce(
    store,
    "SELECT tablename FROM pg_tables WHERE schemaname = 'dormer'",
  );
  const stored = [];
  for (const { tablename } of tables) {
    const values = (await queryOnce(store, `TABLE dormer.${tablename}`)).flatMap(Object.values);
    stored.push(
      ...values.map((value) => (Buffer.isBuffer(value) ? value : Buffer.from(`${value}`))),
    );
  }
  return stored;
}

/** Only while the server is down. */
export async function storedRows(data, table) {
  const sql = `SELECT count(*) AS count FROM ${postgresUrl ? "dormer." : ""}${table}`;
  if (postgresUrl) return Number((await queryOnce((await storeOptions(data)).store, sql))[0].count);
  const database = openDatabase(path.join(data, "dormer.db"));
  try {
    return database.get(sql).count;
  } finally {
    database.close();
  }
}
