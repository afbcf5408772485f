import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { blobText } from "../../src/store/sqlite/driver.js";
import { FOLD_LIMITS } from "../../src/store/sqlite/tail.js";
import {
  IDLE,
  bundle,
  claimWriter,
  createSession,
  event,
  fork,
  newWriter,
  note,
  pages,
  readForward,
  review,
  searchIds,
  session,
} from "./fixtures.js";
import { FOLD_AT_ONCE, openParts, temporaryFolder } from "./sqlite-fixtures.js";

const number = (database, sql) => Object.values(database.get(sql))[0];
const tailText = (database) =>
  database
    .all("SELECT body FROM tail")
    .map((row) => blobText(row.body))
    .join("");
const newWriters = (store, length) =>
  Promise.all(Array.from({ length }, (_, n) => newWriter(store, `s${n}`)));

describe("group commit", () => {
  it("gives the writes of one pass one transaction, and claims none", async () => {
    const { store, database } = openParts();
    await createSession(store, "a");
    const run = vi.spyOn(database, "run");
    const writer = await claimWriter(store, "a");
    const queued = [createSession(store, "b"), store.putBundle("hash", bundle(""))];
    expect(await store.getSession("b")).toBeUndefined();
    await Promise.all([...queued, writer.write([event("x")])]);
    expect(run.mock.calls.filter(([sql]) => sql === "COMMIT")).toHaveLength(1);
  });

  it("gives one transaction to writes that arrive a pass apart, as connections do", async () => {
    const { store, database } = openParts();
    await nextPass();
    const run = vi.spyOn(database, "run");
    const now = vi.spyOn(Date, "now").mockReturnValue(0);
    const created = [];
    for (const id of ["a", "b", "c"]) {
      const passed = nextPass();
      created.push(createSession(store, id));
      await passed;
    }
    await Promise.all(created);
    now.mockRestore();
    expect(run.mock.calls.filter(([sql]) => sql === "COMMIT")).toHaveLength(1);
  });

  it("undoes a write that fails halfway, and keeps its neighbours", async () => {
    const { store } = openParts();
    const results = await Promise.allSettled(
      ["a", "b", "c"].map((id) =>
        store.createSession(session(id), { key: id === "c" ? "own" : "shared", id: "main" }),
      ),
    );
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect(await searchIds(store)).toEqual(["c", "a"]);
  });

  it("stores nothing of a commit that fills the disk, and works once there is room", async () => {
    const { store, database } = openParts(join(temporaryFolder(), "dormer.db"), FOLD_AT_ONCE);
    const writer = await newWriter(store, "a");
    await writer.write([event("before")]);
    const large = event("x".repeat(500_000));
    const append = writer.next([large], {
      summary: { ...IDLE, lastActivity: 9000 },
      marks: [["input", "1"]],
      openedReviews: [review("r")],
    });

    database.exec("PRAGMA max_page_count = 1");
    await expect(store.commit([append])).rejects.toThrow("disk is full");
    expect(await readForward(store, writer.key)).toEqual([event("before")]);
    expect(await store.getSession("a")).toEqual(session("a"));
    expect(await store.findMark(writer.key, "input")).toBeUndefined();
    expect(await store.findReview("r")).toBeUndefined();

    database.exec("PRAGMA max_page_count = 100000");
    expect(await store.commit([append])).toEqual([]);
    expect(await readForward(store, writer.key)).toEqual([event("before"), large]);
    await store.close();
  });

  it("keeps memory as it was when the sync itself fails", async () => {
    const { store, database } = openParts(":memory:", FOLD_AT_ONCE);
    const writer = await newWriter(store, "a");
    await writer.write([event(1)]);
    const append = writer.next([event(2)]);
    const run = database.run.bind(database);
    const failing = vi.spyOn(database, "run").mockImplementation((sql, ...values) => {
      if (sql === "COMMIT") throw new Error("disk I/O error");
      return run(sql, ...values);
    });
    const results = await Promise.allSettled([store.deleteSession("a"), store.commit([append])]);
    expect(results.map(({ status }) => status)).toEqual(["rejected", "rejected"]);

    failing.mockRestore();
    expect(await store.commit([append])).toEqual([]);
    expect(await readForward(store, writer.key)).toEqual([event(1), event(2)]);
  });
});

it("notes a snapshot's size in bytes, by which a move bounds its memory", async () => {
  const { store, database } = openParts();
  const snapshot = { at: { position: 1, sequence: 1 }, body: "語".repeat(100) };
  await (await newWriter(store, "a")).write([event(1)], { snapshot });
  expect(number(database, "SELECT size FROM snapshots")).toBe(300);
  await store.close();
});

describe("the tail", () => {
  it("stays bounded under steady writes, folding a few branches at a time", async () => {
    const tailBytes = 2 ** 19;
    const { store, database } = openParts(":memory:", { ...FOLD_LIMITS, tailBytes });
    const writers = await newWriters(store, 300);
    const run = vi.spyOn(database, "run");
    for (let round = 0; round < 100; round++) {
      run.mockClear();
      await store.commit(writers.map((writer) => writer.next([event("x".repeat(60))])));
      const folds = run.mock.calls.filter(([sql]) => sql.startsWith("UPDATE branches"));
      expect(folds.length).toBeLessThan(50);
      expect(number(database, "SELECT sum(length(body)) FROM tail")).toBeLessThan(2 * tailBytes);
    }
  });

  it("is folded on closing, without the journal lines that were cut", async () => {
    const path = join(temporaryFolder(), "dormer.db");
    const first = openParts(path);
    const writer = await newWriter(first.store, "a");
    await writer.write([event("hello")], { journal: { lines: [note("step")] } });
    await writer.write([], { journal: { keep: 0, lines: [] } });
    await first.store.close();

    const { store, database } = openParts(path);
    expect(tailText(database)).not.toMatch(/hello|step/);
    expect(number(database, "SELECT count(*) FROM journals")).toBe(0);
    expect(await readForward(store, writer.key)).toEqual([event("hello")]);
    await store.close();
  });

  it.each([
    ["unfolded", FOLD_LIMITS],
    ["folded", { ...FOLD_LIMITS, branchBytes: 100 }],
  ])("holds nothing of a deleted session's %s appends", async (_, limits) => {
    const { store, database } = openParts(":memory:", limits);
    const [gone, ...others] = await newWriters(store, 200);
    await store.commit([
      ...others.map((writer) => writer.next([event("kept")])),
      gone.next([event("secret".repeat(50))]),
    ]);
    await others[0].write([]);
    expect(tailText(database)).toContain("secret");

    await store.deleteSession("s0");
    expect(tailText(database)).not.toContain("secret");
    for (const { key } of others) expect(await readForward(store, key)).toEqual([event("kept")]);
  });

  it("writes one page for a small commit, once it has slots to spare", async () => {
    const path = join(temporaryFolder(), "dormer.db");
    const { store, database } = openParts(path, { ...FOLD_LIMITS, branchBytes: 20_000 });
    const writer = await newWriter(store, "a");
    await writer.write([event("x".repeat(100_000))]);
    await writer.write([event("folds the one before")]);
    database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    for (let count = 0; count < 10; count++) await writer.write([event(count)]);
    expect(database.get("PRAGMA wal_checkpoint")).toMatchObject({ log: 10 });
    await store.close();
  });

  it("gives back the slots of a large commit, though it never rests", async () => {
    const tailBytes = 2 ** 18;
    const { store, database } = openParts(":memory:", { ...FOLD_LIMITS, tailBytes });
    const writer = await newWriter(store, "a");
    const records = [
      event("x".repeat(20 * tailBytes)),
      ...Array.from({ length: 30 }, () => event(1)),
    ];
    for (const record of records) await writer.write([record]);
    expect(number(database, "SELECT sum(length(body)) FROM tail")).toBeLessThan(4 * tailBytes);
    expect(await readForward(store, writer.key)).toEqual(records);
    await store.close();
  });

  it("keeps characters whole across slots, in memory and after a crash", async () => {
    const path = join(temporaryFolder(), "dormer.db");
    const crashed = openParts(path, { ...FOLD_LIMITS, branchBytes: 60_000 });
    const writers = await newWriters(crashed.store, 3);
    const records = Array.from({ length: 40 }, (_, n) =>
      event("é😀".repeat(n === 20 ? 50_000 : n * 97)),
    );
    for (const record of records) {
      await crashed.store.commit(writers.map((writer) => writer.next([record, note("ü")])));
    }
    const expected = records.flatMap((record) => [record, note("ü")]);
    for (const { key } of writers) expect(await readForward(crashed.store, key)).toEqual(expected);
    crashed.database.close();

    const { store } = openParts(path);
    for (const { key } of writers) expect(await readForward(store, key)).toEqual(expected);
    await store.close();
  });

  it.each(["a delete", "a crash in it"])(
    "leaves no folded text in the file after %s",
    async (how) => {
      const path = join(temporaryFolder(), "dormer.db");
      let { store, database } = openParts(path, { ...FOLD_LIMITS, branchBytes: 50_000 });
      const [gone, other] = await newWriters(store, 2);
      await gone.write([event("secret".repeat(20_000))]);
      for (let count = 0; count < 3; count++) await other.write([event(count)]);
      database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
      expect(readFileSync(path).includes("secretsecret")).toBe(true);

      if (how === "a delete") {
        await store.deleteSession("s0");
      } else {
        database.exec(`DELETE FROM sessions WHERE id = '"s0"'`);
        database.close();
        ({ store, database } = openParts(path));
        await expect.poll(() => readFileSync(path).includes("secretsecret")).toBe(false);
        expect(tailText(database)).not.toContain("secret");
      }
      expect(readFileSync(path).includes("secretsecret")).toBe(false);
      expect(await readForward(store, other.key)).toEqual([event(0), event(1), event(2)]);
      await store.close();
    },
  );

  it.each([1, 3_000_000])(
    "reads back %i characters, which it does not compress",
    async (length) => {
      const { store } = openParts(":memory:", FOLD_AT_ONCE);
      const writer = await newWriter(store, "a");
      const record = event("é".repeat(length));
      const snapshot = { at: { position: 1, sequence: 1 }, body: record };
      await writer.write([record], { snapshot });
      await writer.write([]);
      expect(await readForward(store, writer.key)).toEqual([record]);
      expect(await store.readSnapshot(writer.key, 1)).toEqual(snapshot);
    },
  );

  it("never writes a journal's kept lines again", async () => {
    const { store, database } = openParts(":memory:", FOLD_AT_ONCE);
    const { write } = await newWriter(store, "a");
    await write([], { journal: { lines: [note("download")] } });
    await write([]);
    const run = vi.spyOn(database, "run");
    for (const turn of [1, 2, 3]) await write([], { journal: { keep: 1, lines: [note(turn)] } });
    const written = run.mock.calls.flat().join();
    expect(written).toContain(note(2));
    expect(written).not.toContain("download");
  });

  it("finishes at start-up a delete that a crash cut short", async () => {
    const path = join(temporaryFolder(), "dormer.db");
    const crashed = openParts(path);
    await (await newWriter(crashed.store, "a")).write([event("secret")]);
    crashed.database.exec("DELETE FROM sessions");
    await createSession(crashed.store, "a");
    crashed.database.close();

    const { store, database } = openParts(path);
    expect(await store.getBranch("a", "main")).toMatchObject({ head: { position: 0 } });
    await expect.poll(() => tailText(database)).not.toContain("secret");
    await store.close();
  });

  it("keeps a reply in 3 times its text plus 2 KB, even if folded token by token", async () => {
    const { store, database } = openParts(":memory:", FOLD_AT_ONCE);
    const writer = await newWriter(store, "a");
    const text = readFileSync("LICENSE", "utf8");
    const messageId = "message-0123456789abcdef";
    for (const token of text.match(/.{1,4}/gs)!) {
      await writer.write([JSON.stringify({ type: "TEXT_DELTA", messageId, text: token })]);
    }
    await writer.write([JSON.stringify({ type: "CONTENT_ADDED", messageId, content: { text } })]);
    await writer.write([]);
    const stored = number(database, "SELECT sum(length(compressed) + 64) FROM segments");
    expect(stored).toBeLessThan(3 * text.length + 2048);
  });
});

it("answers every query from an index, without sorting stored rows", async () => {
  const { store, database } = openParts(":memory:", FOLD_AT_ONCE);
  const spies = (["run", "get", "all"] as const).map((method) => vi.spyOn(database, method));
  const writer = await newWriter(store, "a");
  await writer.write([event(1)], { journal: { lines: [note(1), note(2)] }, closedReviews: ["r"] });
  await writer.write([event(2)], { journal: { keep: 1, lines: [] }, removedBlobs: ["file"] });
  for (const [expected, state] of [
    [undefined, "1"],
    ["1", "2"],
  ]) {
    const receipt = {
      branchKey: writer.key,
      epoch: writer.epoch,
      scope: state,
      call: "c",
      result: "",
      keepScopes: [],
    };
    await store.writeSharedCubby({ name: "s", expected, state, pages: pages({ 1: "" }), receipt });
  }
  await writer.write([]);
  for (const sortBy of ["createdAt", "lastActivity"]) {
    for (const sortDirection of ["asc", "desc"]) {
      await searchIds(store, { sortBy, sortDirection, userId: "user", metadata: { x: "1" } });
    }
  }
  await Promise.all([
    store.nextWakes(1, 0),
    store.locate(writer.key, 1),
    store.readFrom("unknown", 0),
    store.findMark(writer.key, "input"),
    store.listGrants("a"),
    store.readBlob(writer.key, "file"),
    store.readPages(writer.key, "c", 1, 0, 1),
    store.readSharedPages("s", 0, 1),
    store.findReceipt("s", writer.key, "c"),
    store.listValues({ prefix: "n" }),
    store.updateValue({ name: "n" }, () => ""),
    store.createBranch(fork("a", "f")),
    store.updateBranch("a", "f", () => ({})),
    store.deleteBranches([fork("a", "f").key]),
    store.findReview("r"),
    store.listReviews({ offset: 0, limit: 1 }),
    store.listReviews({ role: "staff", offset: 0, limit: 1 }),
    store.updateSession("a", 1, () => ({})),
    store.pruneBundles([]),
    store.deleteSession("a"),
  ]);

  const statements = new Map(spies.flatMap((spy) => spy.mock.calls.map((call) => [call[0], call])));
  expect(statements.size).toBeGreaterThan(30);
  for (const [sql, ...values] of statements.values()) {
    const plan = database.all(`EXPLAIN QUERY PLAN ${sql}`, ...values).map((row) => row.detail);
    // These hold only what is in memory, the bundles, garbage, or open reviews in the order asked for.
    const scans =
      /^SCAN (?!json_each|newer|wanted|walk|CONSTANT|bundles|staged_pages|blobs USING INDEX unnamed_blobs|reviews USING INDEX open_reviews)/;
    expect(
      plan.filter((line) => scans.test(line)),
      sql,
    ).toEqual([]);
    const sorts = plan.filter((line) => line.includes("TEMP B-TREE"));
    const sortsFewRows = /FROM newer|WHERE sessions.id = \? ORDER BY/.test(sql);
    expect(sorts.length, sql).toBeLessThanOrEqual(sortsFewRows ? 1 : 0);
  }
});
