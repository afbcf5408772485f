import { readFileSync } from "node:fs";
import path from "node:path";
import * as fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { moveStore } from "../../src/store/move/index.js";
import { openPostgresStore } from "../../src/store/postgres/index.js";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { dormer } from "../cli/processes.js";
import {
  IDLE,
  bundle,
  bytes,
  createSession,
  event,
  newWriter,
  note,
  pages,
  readForward,
  review,
  score,
  searchIds,
  usageRecord,
} from "../store/fixtures.js";
import { check } from "../store/model-checks.js";
import { anyStep } from "../store/model-steps.js";
import { simulate } from "../store/model.js";
import { emptied, holdLock, openNode, usePostgres } from "../store/postgres-fixtures.js";
import { sqliteAt, temporaryFolder } from "../store/sqlite-fixtures.js";
import { queryOnce } from "../support/postgres.js";

const postgres = usePostgres({ fsync: "off" });
const move = (directory, url) => moveStore(directory, url, () => {});
const open = (url) => openPostgresStore({ url, node: () => "node" });

/** It has a row or more for each table. */
async function fullFolder() {
  const directory = temporaryFolder();
  const store = await openSqliteStore({ directory });
  const { key, epoch, write } = await newWriter(store, "a", { metadata: { topic: "tea" } });
  await write([event(1), note(2)], {
    summary: { ...IDLE, wakeAt: 0, pinnedBundle: "hash" },
    journal: { lines: [note(1)] },
    marks: Array.from({ length: 1200 }, (_, n) => [`input ${n}`, "run"]),
    snapshot: { at: { position: 2, sequence: 1 }, body: "{}" },
    checkpoints: [{ cubby: "c", position: 2, pages: pages({ 1: "one" }) }],
    blobs: [["file", bytes("text")]],
    openedReviews: [review("open"), review("closed")],
    closedReviews: ["closed"],
    toolCalls: [{ name: "search", time: 1, denied: true }],
    grants: [["search", false]],
  });
  const receipt = { branchKey: key, epoch, scope: "turn", call: "1", result: "ok", keepScopes: [] };
  const cubby = { name: "s", userId: "user", state: "1", pages: pages({ 1: "one" }), receipt };
  await store.writeSharedCubby({ ...cubby, expected: undefined });
  await store.updateValue({ name: "key" }, () => "value");
  await store.putBundle("hash", bundle("code"));
  await store.reserveUsage("user", undefined, () => usageRecord("call"));
  await store.addScore(score("score", { value: 2, passed: true, judgeMs: 5, judgeCost: 0.5 }));
  await store.close();
  return directory;
}

it("gives PostgreSQL what the model has, from a folder that a crash left", async () => {
  const steps = fc.array(anyStep, { minLength: 60, maxLength: 80 });
  const property = fc.property(steps, async (steps) => {
    const directory = temporaryFolder();
    const sqlite = sqliteAt(path.join(directory, "dormer.db"));
    const { model } = await simulate(sqlite, steps);
    sqlite.crash();
    const url = await emptied(postgres.url);
    await move(directory, url);
    const store = await openNode(url);
    // Branches that wake at one time come in order of creation, which a move need not keep.
    const keys = (await store.nextWakes(99, 0)).map(({ key }) => key);
    await check({ store, model }, (a, b) => keys.indexOf(a.key) - keys.indexOf(b.key));
    await store.close();
  });
  await fc.assert(property, { seed: 2, numRuns: 5, endOnFailure: true });
});

it("moves the records beside the logs, says what to do next, and leaves the file as it was", async () => {
  const [directory, url] = [await fullFolder(), await emptied(postgres.url)];
  const file = () => readFileSync(path.join(directory, "dormer.db"));
  const before = file();
  const env = { DORMER_STORE: url };
  const { code, stdout, stderr } = await dormer(["move", "--data", directory], { env }).exit;
  expect([code, stderr]).toEqual([0, expect.stringContaining("Checked sessions: 1 of 1")]);
  expect(stdout).toMatch(/DORMER_SECRET.*secret\.key/);
  expect(stdout + stderr).not.toContain(postgres.password);
  expect(file().equals(before)).toBe(true);

  const [original, copy] = [await openSqliteStore({ directory }), await openNode(url)];
  onTestFinished(() => original.close());
  const read = (store) =>
    Promise.all([
      store.listGrants("a"),
      store.listReviews({ offset: 0, limit: 9 }),
      store.findReview("closed"),
      store.findMark("key-a", "input 1199"),
      store.sumUsage({}, ["userId"]),
      store.sumScores({}, "agentName"),
      store.sumToolCalls({}),
      store.listUserCubbies("user"),
      store.getBundle("hash"),
      store.nextWakes(9, 0),
      searchIds(store, { metadata: { topic: "tea" } }),
    ]);
  expect(await read(copy)).toEqual(await read(original));
  expect(await queryOnce(url, "SELECT is_packed FROM dormer.segments")).toEqual([
    { is_packed: true },
  ]);
});

it("moves records and snapshots of megabytes", async () => {
  const [directory, url] = [temporaryFolder(), await emptied(postgres.url)];
  const source = await openSqliteStore({ directory });
  const { key, write } = await newWriter(source, "a");
  const log = [event(1), event("long".repeat(500_000)), note(3)];
  const snapshot = { at: { position: 3, sequence: 2 }, body: note("state".repeat(500_000)) };
  await write(log, { snapshot });
  await source.close();

  await move(directory, url);
  const copy = await openNode(url);
  expect(await readForward(copy, key)).toEqual(log);
  expect(await copy.readSnapshot(key, 3)).toEqual(snapshot);
  expect(await queryOnce(url, "SELECT id FROM dormer.blobs")).toEqual([]);
});

it("lets no server start on a move that was killed, and does it all when run again", async () => {
  const [directory, url] = [await fullFolder(), await emptied(postgres.url)];
  await (await open(url)).close();
  await queryOnce(
    url,
    `
    CREATE FUNCTION dormer.wait() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE TRIGGER wait AFTER INSERT ON dormer.usage EXECUTE FUNCTION dormer.wait()`,
  );
  const lock = await holdLock(url, "SELECT pg_advisory_xact_lock(1)");
  const running = dormer(["move", "--data", directory, "--store", url]);
  await lock.hasWaiters(1);
  await expect(move(await fullFolder(), url)).rejects.toThrow("Another dormer move");
  running.signalGroup("SIGKILL");
  await Promise.all([running.exit, lock.release()]);

  await expect(open(url)).rejects.toThrow("move that has not finished");
  await move(directory, url);
  const store = await openNode(url);
  expect(await searchIds(store)).toEqual(["a"]);
  expect(await store.sumToolCalls({})).toEqual([{ name: "search", calls: 1, denied: 1 }]);
});

it("finds what was damaged or lost on the way, and keeps servers off that copy", async () => {
  const directory = await fullFolder();
  const url = await emptied(postgres.url);
  await (await open(url)).close();
  const damages = [
    "UPDATE segments SET body = convert_to('{}\n[]', 'UTF8'), is_packed = false",
    `DELETE FROM marks WHERE name = '"input 700"'`,
    "UPDATE blobs SET bytes = 'tex'",
    "UPDATE journals SET lines = '[]'",
    "DELETE FROM page_versions",
    "DELETE FROM receipts",
    "DELETE FROM usage",
  ];
  for (const damage of damages) {
    // Scores are copied last.
    await queryOnce(
      url,
      `
      CREATE OR REPLACE FUNCTION dormer.damage() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN ${damage}; RETURN NULL; END $$;
      CREATE OR REPLACE TRIGGER damage AFTER INSERT ON dormer.scores EXECUTE FUNCTION dormer.damage()`,
    );
    await expect(move(directory, url), damage).rejects.toThrow("differs from the folder");
  }
  await expect(open(url)).rejects.toThrow("move that has not finished");
});

describe("it refuses", () => {
  it("a store with a running node, or with data", async () => {
    const [directory, url] = [await fullFolder(), await emptied(postgres.url)];
    const store = await openNode(url);
    await expect(move(directory, url)).rejects.toThrow("server is running");
    await createSession(store, "kept");
    await queryOnce(url, "DELETE FROM dormer.nodes");
    await expect(move(directory, url)).rejects.toThrow("already holds data");
    expect(await searchIds(await openNode(url))).toEqual(["kept"]);
  });

  it("a folder that is in use, or has no database", async () => {
    const directory = temporaryFolder();
    await expect(move(directory, postgres.url)).rejects.toThrow("no database");
    const store = await openSqliteStore({ directory });
    onTestFinished(() => store.close());
    await expect(move(directory, postgres.url)).rejects.toThrow(/using the data folder.*Stop it/);
  });
});
