import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { openPostgresStore } from "../../src/store/postgres/index.js";
import { queryOnce, startPostgres } from "../support/postgres.js";

/** One PostgreSQL for the tests of a file. */
export function usePostgres(settings = {}) {
  const postgres = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.setPrototypeOf(postgres, await startPostgres(settings)));
  afterAll(() => postgres.close());
  return postgres;
}

export function addNode(url, id) {
  return queryOnce(url, "INSERT INTO dormer.nodes (id, expires_at) VALUES ($1, 'infinity')", [id]);
}

/** The store of a node that has joined. It is closed when the test ends. */
export async function openNode(url, id = "node") {
  const store = await openPostgresStore({ url, name: id, node: () => id });
  onTestFinished(() => store.close());
  await addNode(url, id);
  return store;
}

/** Runs `sql` in a transaction that stays open, so that a test can order the calls that wait for it. */
export async function holdLock(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(`BEGIN; ${sql}`);
  const waiters = () => queryOnce(url, "SELECT FROM pg_locks WHERE NOT granted");
  return {
    hasWaiters: (count) => expect.poll(waiters).toHaveLength(count),
    release: () => client.end(),
  };
}

/** Quicker than a new database. */
export async function emptied(url) {
  await queryOnce(url, "DROP SCHEMA IF EXISTS dormer CASCADE");
  return url;
}
