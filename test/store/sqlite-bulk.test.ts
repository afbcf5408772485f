import { randomBytes } from "node:crypto";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { openSource } from "../../src/store/move/source.js";
import { claimWriter, event, newWriter, pageTexts, pages, readForward } from "./fixtures.js";
import { openParts, temporaryFolder } from "./sqlite-fixtures.js";

const MB = 2 ** 20;
const FILE = randomBytes(5 * MB + 1);
const PAGES = Array.from({ length: 1000 }, (_, index) => [index + 1, randomBytes(4096)]);

/** A branch with one committed page, and a bulky append that it has yet to commit. */
async function withBulkyAppend(store) {
  const writer = await newWriter(store, "a");
  await writer.write([event("old")], {
    checkpoints: [{ cubby: "c", position: 1, pages: pages({ 1: "old" }) }],
  });
  const append = writer.next([event("new".repeat(MB))], {
    blobs: [["file", FILE]],
    checkpoints: [{ cubby: "c", position: 2, pages: PAGES }],
  });
  return { key: writer.key, append };
}

const count = (database, table) => database.get(`SELECT count(*) AS count FROM ${table}`).count;

async function untilPagesAreStaged(database) {
  while (count(database, "page_versions") < 2) await nextPass();
}

async function expectNothingOfIt(store, key) {
  expect(await store.readBlob(key, "file")).toBeUndefined();
  expect(pageTexts(await store.readPages(key, "c", 100, 0, 100))).toEqual(["1 old"]);
}

/** Gathers how many bytes each transaction adds to the database or frees. */
function watchTransactions(database) {
  const usedBytes = () =>
    database.get(
      `SELECT (page_count - freelist_count) * page_size AS used
       FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
    ).used;
  const changes = [];
  let before = usedBytes();
  const run = database.run.bind(database);
  vi.spyOn(database, "run").mockImplementation((sql, ...values) => {
    if (sql === "COMMIT") {
      changes.push(Math.abs(usedBytes() - before));
      before = usedBytes();
    }
    return run(sql, ...values);
  });
  return changes;
}

it("stores and deletes megabytes in small transactions", async () => {
  const { store, database } = openParts();
  const { key, append } = await withBulkyAppend(store);
  const changes = watchTransactions(database);
  expect(await store.commit([append])).toEqual([]);
  expect(FILE.equals(await store.readBlob(key, "file"))).toBe(true);
  const stored = await store.readPages(key, "c", 2, 0, 2000);
  expect(stored.filter(([page, bytes]) => PAGES[page - 1][1].equals(bytes))).toHaveLength(1000);

  await store.deleteSession("a");
  expect(Math.max(...changes)).toBeLessThan(2.5 * MB);
  for (const table of ["branches", "blobs", "blob_parts", "page_versions"]) {
    expect(count(database, table)).toBe(0);
  }
});

it("stores a long record and snapshot in small transactions, and has them after a restart", async () => {
  const path = join(temporaryFolder(), "dormer.db");
  const first = openParts(path);
  const { key, write } = await newWriter(first.store, "a");
  const log = [event("before"), event(FILE.toString("base64")), event("after")];
  const snapshot = { at: { position: 3, sequence: 3 }, body: event(FILE.toString("hex")) };
  const changes = watchTransactions(first.database);
  await write(log, { snapshot });
  await first.store.close();
  expect(Math.max(...changes)).toBeLessThan(2.5 * MB);

  const { store, database } = openParts(path);
  expect(await readForward(store, key)).toEqual(log);
  expect((await store.claim("a", "main")).snapshot).toEqual(snapshot);
  await store.deleteSession("a");
  expect(count(database, "blob_parts")).toBe(0);
  await store.close();
});

it("lets other branches commit during a bulky commit, and shows none of it early", async () => {
  const { store, database } = openParts();
  const other = await newWriter(store, "b");
  const { key, append } = await withBulkyAppend(store);
  const committing = store.commit([append]);
  await untilPagesAreStaged(database);
  await other.write([event("meanwhile")]);
  await expectNothingOfIt(store, key);
  expect(await readForward(store, key)).toEqual([event("old")]);
  expect(await committing).toEqual([]);
});

it.each(["a crash", "a new claim", "a full disk"])(
  "keeps nothing of a bulky commit that %s cuts short",
  async (cause) => {
    const [folder, copy] = [temporaryFolder(), temporaryFolder()];
    let { store, database } = openParts(join(folder, "dormer.db"));
    const { key, append } = await withBulkyAppend(store);
    const outcome = store.commit([append]).catch(() => "failed");
    await untilPagesAreStaged(database);
    if (cause === "a crash") {
      cpSync(folder, copy, { recursive: true });
      await store.close();
      ({ store, database } = openParts(join(copy, "dormer.db")));
    } else if (cause === "a full disk") {
      database.exec("PRAGMA max_page_count = 1");
      await outcome;
      database.exec("PRAGMA max_page_count = 100000");
    }

    await (await claimWriter(store, "a")).write([event("next"), event("later")]);
    expect(await outcome).toEqual(cause === "a new claim" ? [key] : "failed");
    await expectNothingOfIt(store, key);
    expect(count(database, "page_versions")).toBe(1);
    await expect.poll(() => count(database, "blob_parts")).toBe(0);
    await store.close();
  },
);

const sharedWrite = (expected, state, pages) => ({
  name: "s",
  userId: "u",
  expected,
  state,
  pages,
});

/** The shared cubby has two pages, and a large write has begun that replaces the first. */
async function duringSharedWrite({ store, database }) {
  await store.writeSharedCubby(sharedWrite(undefined, "old", pages({ 1: "old", 2000: "kept" })));
  const outcome = store.writeSharedCubby(sharedWrite("old", "new", PAGES)).catch(() => "failed");
  while (count(database, "shared_pages") <= 2) await nextPass();
  return { outcome };
}

async function expectSharedPages(store, expected) {
  const stored = [];
  for (let some; (some = await store.readSharedPages("s", stored.at(-1)?.[0] ?? 0, 300))[0];) {
    stored.push(...some);
  }
  expect(stored.map(([page]) => page)).toEqual(expected.map(([page]) => page));
  expect(stored.every(([, bytes], index) => !Buffer.compare(bytes, expected[index][1]))).toBe(true);
}

it("stores a large write to a shared cubby in small transactions, and shows none early", async () => {
  const { store, database } = openParts();
  const changes = watchTransactions(database);
  const { outcome } = await duringSharedWrite({ store, database });
  expect(pageTexts(await store.readSharedPages("s", 0, 5000))).toEqual(["1 old", "2000 kept"]);
  expect(await outcome).toBe(true);

  // Its last page has yet to be moved into place.
  const later = pages({ 1000: "later" });
  expect(await store.writeSharedCubby(sharedWrite("new", "newer", later))).toBe(true);
  await expectSharedPages(store, [...PAGES.slice(0, -1), ...later, ...pages({ 2000: "kept" })]);
  expect(Math.max(...changes)).toBeLessThan(2.5 * MB);
  expect([count(database, "shared_cubbies"), count(database, "shared_pages")]).toEqual([1, 1001]);
});

it.each(["before", "after"])("is whole after a crash just %s such a commit", async (when) => {
  const [folder, copy] = [temporaryFolder(), temporaryFolder()];
  const first = openParts(join(folder, "dormer.db"));
  const { outcome } = await duringSharedWrite(first);
  if (when === "after") await outcome;
  expect(count(first.database, "shared_cubbies")).toBe(2);
  cpSync(folder, copy, { recursive: true });
  await first.store.close();

  const written = when === "after" ? PAGES : pages({ 1: "old" });
  // `dormer move` reads a folder without changing it.
  const source = openSource(copy);
  await expectSharedPages(source.store, [...written, ...pages({ 2000: "kept" })]);
  await source.store.close();

  const { store, database } = openParts(join(copy, "dormer.db"));
  expect(await store.getSharedCubby("s")).toBe(when === "after" ? "new" : "old");
  await expectSharedPages(store, [...written, ...pages({ 2000: "kept" })]);
  await expect.poll(() => count(database, "shared_cubbies")).toBe(1);
  await store.close();
});

it("keeps nothing of such a write if another gets there first", async () => {
  const { store, database } = openParts();
  const { outcome } = await duringSharedWrite({ store, database });
  expect(await store.writeSharedCubby(sharedWrite("old", "other", []))).toBe(true);
  expect(await outcome).toBe(false);
  await expect.poll(() => count(database, "shared_pages")).toBe(2);
  await expectSharedPages(store, pages({ 1: "old", 2000: "kept" }));
});

it.each(["before", "after"])("erases it with its user, just %s its commit", async (when) => {
  const { store, database } = openParts();
  const { outcome } = await duringSharedWrite({ store, database });
  if (when === "after") await outcome;
  await store.deleteUserRecords("u");
  expect(await outcome).toBe(when === "after");
  await expect.poll(() => count(database, "shared_cubbies")).toBe(0);
  expect(count(database, "shared_pages")).toBe(0);
});
