/** Two nodes' stores on one database. */
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { openPostgresStore } from "../../src/store/postgres/index.js";
import { StoreUnavailableError } from "../../src/store/store.js";
import {
  IDLE,
  bundle,
  claimWriter,
  createSession,
  event,
  newForkWriter,
  newWriter,
  note,
  readForward,
  searchIds,
  usageRecord,
} from "../store/fixtures.js";
import { addNode, emptied, holdLock, openNode, usePostgres } from "../store/postgres-fixtures.js";
import { queryOnce } from "../support/postgres.js";

const postgres = usePostgres({ fsync: "off" });

async function twoNodes() {
  const url = await emptied(postgres.url);
  const removeNode = (id) => queryOnce(url, "DELETE FROM dormer.nodes WHERE id = $1", [id]);
  return { url, one: await openNode(url, "one"), two: await openNode(url, "two"), removeNode };
}

function cubbyWrite({ key, epoch }, name) {
  const receipt = { branchKey: key, epoch, scope: "turn", call: "1", result: "ok", keepScopes: [] };
  return { name, expected: undefined, state: "written", pages: [], receipt };
}

describe("fencing", () => {
  it("refuses a node whose branch another has claimed, and ignores its release", async () => {
    const { one, two } = await twoNodes();
    const earlier = await newWriter(one, "a");
    await earlier.write([event(1)]);
    const later = await claimWriter(two, "a");
    expect(await one.commit([earlier.next([event("stale")])])).toEqual([earlier.key]);
    one.release(earlier.key, earlier.epoch);
    await one.close();
    await later.write([event(2)]);
    expect(await readForward(two, later.key)).toEqual([event(1), event(2)]);
  });

  it("refuses a node that has been removed, though nobody has claimed its branch", async () => {
    const { one, two, removeNode } = await twoNodes();
    const writer = await newWriter(one, "a");
    expect(await two.writeSharedCubby(cubbyWrite(writer, "in time"))).toBe(true);
    await removeNode("one");
    expect(await one.commit([writer.next([event("late")])])).toEqual([writer.key]);
    expect(await two.writeSharedCubby(cubbyWrite(writer, "late"))).toBe(false);
  });

  it("lets a node that has been removed take no branch from a live one", async () => {
    const { one, two, removeNode } = await twoNodes();
    const writer = await newWriter(two, "a");
    await removeNode("one");
    await expect(one.claim("a", "main")).rejects.toThrow(StoreUnavailableError);
    expect(await two.commit([writer.next([event("kept")])])).toEqual([]);
  });

  it("gives a node that joins again none of its old claims, even if a crash lost them", async () => {
    const { url, removeNode } = await twoNodes();
    let id = "one";
    const store = await openPostgresStore({ url, node: () => id });
    onTestFinished(() => store.close());
    const old = await newWriter(store, "a");
    await removeNode("one");
    await addNode(url, (id = "one again"));
    expect(await store.commit([old.next([])])).toEqual([old.key]);

    await queryOnce(url, "UPDATE dormer.branches SET epoch = 0, writer = NULL");
    const renewed = await claimWriter(store, "a");
    expect(await store.commit([old.next([])])).toEqual([old.key]);
    await renewed.write([event(1)]);
  });

  it("hands a claim that waited for a commit all of that commit", async () => {
    const { url, one, two } = await twoNodes();
    const writer = await newWriter(one, "a");
    const snapshot = { at: { position: 1, sequence: 1 }, body: "{}" };
    // The commit takes the branch's lock, and then waits for the session's.
    const lock = await holdLock(url, "SELECT FROM dormer.sessions FOR UPDATE");
    const summary = { ...IDLE, lastActivity: 2000 };
    const written = writer.write([event(1)], { summary, snapshot, journal: { lines: [note(1)] } });
    await lock.hasWaiters(1);
    const claim = two.claim("a", "main");
    await lock.hasWaiters(2);
    await Promise.all([lock.release(), written]);
    expect(await claim).toMatchObject({
      branch: { head: snapshot.at },
      snapshot,
      journal: [note(1)],
    });
  });

  it("keeps a claim waiting until the receipt of a write under way can be found", async () => {
    const { url, one, two } = await twoNodes();
    const writer = await newWriter(one, "a");
    await one.writeSharedCubby({ name: "s", expected: undefined, state: "first", pages: [] });
    const lock = await holdLock(url, "SELECT FROM dormer.shared_cubbies FOR UPDATE");
    const written = one.writeSharedCubby({ ...cubbyWrite(writer, "s"), expected: "first" });
    await lock.hasWaiters(1);
    const found = two.claim("a", "main").then(() => two.findReceipt("s", writer.key, "1"));
    await lock.hasWaiters(2);
    await lock.release();
    expect([await written, await found]).toEqual([true, "ok"]);
  });
});

it("leaves a branch's waking to the live node that has claimed it", async () => {
  const { one, two, removeNode } = await twoNodes();
  const wakes = async (store) => (await store.nextWakes(9, 0)).map(({ sessionId }) => sessionId);
  const [a, b] = [await newWriter(one, "a"), await newWriter(one, "b")];
  for (const writer of [a, b]) await writer.write([], { summary: { ...IDLE, wakeAt: 0 } });
  expect([await wakes(one), await wakes(two)]).toEqual([["a", "b"], []]);
  one.release(a.key, a.epoch);
  await expect.poll(() => wakes(two)).toEqual(["a"]);
  await removeNode("one");
  expect(await wakes(two)).toEqual(["a", "b"]);
});

it("prunes no bundle while another node is running", async () => {
  const { one, removeNode } = await twoNodes();
  await one.putBundle("unused", bundle(""));
  await one.pruneBundles([]);
  expect(await one.getBundle("unused")).toBeDefined();
  await removeNode("two");
  await one.pruneBundles([]);
  expect(await one.getBundle("unused")).toBeUndefined();
});

it("lets no two nodes spend the same budget, or lose each other's update", async () => {
  const { one, two } = await twoNodes();
  const work = async (store, name) => {
    for (let n = 0; n < 20; n++) {
      await store.updateValue({ name: "count" }, (value = "0") => `${Number(value) + 1}`);
    }
    for (let n = 0; n < 20; n++) {
      await store.reserveUsage("user", 0, ({ tokens }) =>
        usageRecord(`${name} ${n}`, { inputTokens: tokens, charged: { tokens: 1, cost: 0 } }),
      );
    }
  };
  await Promise.all([work(one, "one"), work(two, "two")]);
  expect(await one.listValues({})).toEqual([["count", "40"]]);
  const seen = (await one.listUsage({}, 0, 99)).map(({ inputTokens }) => inputTokens);
  expect(seen.sort((a, b) => a - b)).toEqual([...Array(40).keys()]);
});

it("finds a session by metadata that changed while its commit waited", async () => {
  const { url, one, two } = await twoNodes();
  const writer = await newWriter(one, "a");
  await createSession(one, "b", { metadata: { topic: "new" }, lastActivity: 5000 });
  const lock = await holdLock(url, "SELECT FROM dormer.sessions FOR UPDATE");
  const updated = two.updateSession("a", 2000, () => ({ topic: "new" }));
  await lock.hasWaiters(1);
  const written = writer.write([], { summary: { ...IDLE, lastActivity: 9000 } });
  await lock.hasWaiters(2);
  await Promise.all([lock.release(), updated, written]);
  expect(await searchIds(one, { metadata: { topic: "new" }, limit: 1 })).toEqual(["a"]);
});

it("does not deadlock, or leave rows behind, as two nodes commit to sessions that are deleted", async () => {
  const { url, one, two } = await twoNodes();
  const ids = Array.from({ length: 40 }, (_, n) => `s${n}`);
  const mains = await Promise.all(ids.map((id) => newWriter(one, id)));
  const forks = await Promise.all(ids.toReversed().map((id) => newForkWriter(two, id, "f")));
  const commitUntilRefused = async (store, writers) => {
    for (let time = 2000, refused = []; refused.length < writers.length; time += 400) {
      const fields = { summary: { ...IDLE, lastActivity: time }, marks: [[`${time}`, ""]] };
      refused = await store.commit(writers.map((writer) => writer.next([event(time)], fields)));
    }
  };
  const deleteAll = async () => {
    for (const [n, id] of ids.entries()) {
      if (n % 2 === 0) await one.deleteBranches([forks.at(-1 - n).key, mains[n].key]);
      await Promise.all([two.deleteSession(id), sleep(10)]);
    }
  };
  await Promise.all([commitUntilRefused(one, mains), commitUntilRefused(two, forks), deleteAll()]);
  expect(postgres.log).not.toContain("deadlock");
  const left = "SELECT FROM dormer.segments UNION ALL SELECT FROM dormer.marks";
  expect(await queryOnce(url, left)).toEqual([]);
});
