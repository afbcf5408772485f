/** A database that crashes, falls silent or is misconfigured, and a node that stalls. */
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { refusalForDisk } from "../../src/engine/refusal.js";
import { Database } from "../../src/store/postgres/database.js";
import { openPostgresStore } from "../../src/store/postgres/index.js";
import { sql } from "../../src/store/postgres/sql.js";
import { StoreUnavailableError } from "../../src/store/store.js";
import {
  LONG_TEXT,
  claimWriter,
  createSession,
  event,
  newWriter,
  readForward,
} from "../store/fixtures.js";
import { addNode, openNode, usePostgres } from "../store/postgres-fixtures.js";
import { queryOnce } from "../support/postgres.js";

const postgres = usePostgres({ synchronous_commit: "off", wal_writer_delay: "10s" });
const open = (url) => openPostgresStore({ url, node: () => "node" });
const failureOf = (call) =>
  call.then(
    () => expect.unreachable(),
    (error) => error,
  );

function databaseAt(url) {
  const database = new Database({ url });
  onTestFinished(() => database.close());
  return database;
}

/** While it is silent, it drops what either side sends. */
async function proxyTo(url) {
  const proxy = { isSilent: false, url: "" };
  const server = createServer((near) => {
    const far = connect(postgres.port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on("data", (data) => proxy.isSilent || to.write(data));
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  proxy.url = url.replace(`:${postgres.port}/`, `:${server.address().port}/`);
  return proxy;
}

describe("outages", () => {
  it("keeps each commit through a crash, though the server's default is not to sync", async () => {
    const url = await postgres.createDatabase();
    const store = await openNode(url);
    const writer = await newWriter(store, "a");
    await writer.write([event(1)]);
    await postgres.stop("immediate");

    const error = await failureOf(store.getSession("a"));
    expect(refusalForDisk(error)).toMatchObject({ code: "Unavailable" });
    expect(inspect(error, { depth: 9, showHidden: true })).not.toContain(postgres.password);

    await postgres.start();
    expect(await store.commit([writer.next([event("stale")])])).toEqual([writer.key]);
    await addNode(url, "node");
    await (await claimWriter(store, "a")).write([event(2)]);
    expect(await readForward(store, writer.key)).toEqual([event(1), event(2)]);
  });

  it("gives up on a silent database but waits for a slow report, and then works again", async () => {
    const url = await postgres.createDatabase();
    const slow = databaseAt(url).slowQuery(sql`SELECT 1 AS done FROM pg_sleep(6)`);
    const proxy = await proxyTo(url);
    const store = await openNode(proxy.url);
    const writer = await newWriter(store, "a");
    await writer.write([event(1)]);

    proxy.isSilent = true;
    const calls = [
      writer.write([event("lost")]),
      store.getSession("a"),
      store.updateValue({ name: "n" }, () => "lost"),
      store.sumUsage({}, []),
    ];
    for (const error of await Promise.all(calls.map(failureOf))) {
      expect(error).toBeInstanceOf(StoreUnavailableError);
    }
    proxy.isSilent = false;
    await (await claimWriter(store, "a")).write([event(2)]);
    expect(await readForward(store, writer.key)).toEqual([event(1), event(2)]);
    expect(await slow).toEqual([{ done: 1 }]);
  });

  it("takes the locks from a node that stalls in a transaction, and stores none of it", async () => {
    const url = await postgres.createDatabase();
    const store = await openNode(url);
    await createSession(store, "a");
    let updated;
    const stalled = databaseAt(url).transaction(async (query) => {
      await query(sql`UPDATE sessions SET metadata = '{"stalled":true}'`);
      updated = await store.updateSession("a", 2000, (metadata) => ({ ...metadata, other: true }));
      await sleep(10);
    });
    await expect(stalled).rejects.toThrow(StoreUnavailableError);
    expect(updated.metadata).toEqual({ other: true });
  });

  it("fails only the call whose value the database refuses", async () => {
    const store = await openNode(await postgres.createDatabase());
    const results = await Promise.allSettled(
      ["a", LONG_TEXT, "b"].map((id) => createSession(store, id)),
    );
    expect(results.map(({ value }) => value)).toEqual([true, undefined, true]);
    expect(refusalForDisk(results[1].reason)).toBeUndefined();
  });
});

describe("opening", () => {
  it("lets nodes start together on an empty database", async () => {
    const url = await postgres.createDatabase();
    const stores = await Promise.all(["a", "b", "c", "d"].map((id) => openNode(url, id)));
    const created = await Promise.all(stores.map((store) => createSession(store, "contested")));
    expect(created.filter(Boolean)).toHaveLength(1);
  });

  it("keeps a setting that is stronger than a sync", async () => {
    const url = await postgres.createDatabase();
    const name = new URL(url).pathname.slice(1);
    await queryOnce(url, `ALTER DATABASE ${name} SET synchronous_commit = remote_apply`);
    expect(await databaseAt(url).commitQuery(sql`SHOW synchronous_commit`)).toEqual([
      { synchronous_commit: "remote_apply" },
    ]);
  });

  it("needs no more than a schema of its own", async () => {
    const url = new URL(await postgres.createDatabase());
    const setup =
      "CREATE ROLE plain LOGIN PASSWORD 'a/b'; CREATE SCHEMA dormer AUTHORIZATION plain";
    await queryOnce(url.href, setup);
    Object.assign(url, { username: "plain", password: "a/b" });
    await (await newWriter(await openNode(url.href), "a")).write([event(1)]);
    expect(await queryOnce(url.href, "SELECT id FROM dormer.sessions")).toHaveLength(1);
  });

  it("refuses a newer format, and leaves it as it was", async () => {
    const url = await postgres.createDatabase();
    await (await open(url)).close();
    await queryOnce(url, "UPDATE dormer.store_format SET version = 99");
    await expect(open(url)).rejects.toThrow(/newer Dormer \(format 99.*untouched/);
    expect(await queryOnce(url, "SELECT version FROM dormer.store_format")).toEqual([
      { version: 99 },
    ]);
  });

  it("refuses a schema that holds other tables", async () => {
    const url = await postgres.createDatabase();
    await queryOnce(url, "CREATE SCHEMA dormer; CREATE TABLE dormer.windows ()");
    await expect(open(url)).rejects.toThrow("not Dormer's");
  });

  it("refuses an encoding that cannot hold all text", async () => {
    const url = await postgres.createDatabase("ENCODING 'LATIN1' TEMPLATE template0");
    await expect(open(url)).rejects.toThrow(/LATIN1.*CREATE DATABASE/);
  });

  it.each([
    ["a wrong password", (url) => url.replace(postgres.password, "hunter2"), "authentication"],
    [
      "a password that is not encoded",
      (url) => url.replace(postgres.password, "hunter2/#"),
      "encode",
    ],
    ["another kind of URL", (url) => url.replace("postgres://", "mysql://hunter2"), "postgres://"],
  ])("explains %s without repeating it", async (_, change, explanation) => {
    const error = await failureOf(open(change(postgres.url)));
    expect(error.message).toContain(explanation);
    expect(inspect(error, { depth: 9, showHidden: true })).not.toContain("hunter2");
  });
});
