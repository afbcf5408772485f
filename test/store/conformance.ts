/** What every implementation of `Store` must do. */
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { READ_BYTES, type Store } from "../../src/store/store.js";
import { describeBranches } from "./conformance-branches.js";
import { describeBytes } from "./conformance-bytes.js";
import { describeEvals } from "./conformance-evals.js";
import { describeUsers } from "./conformance-users.js";
import { describeUsage } from "./conformance-usage.js";
import {
  AWKWARD_NAMES,
  IDLE,
  LONG_TEXT,
  bundle,
  bytes,
  claimWriter,
  createSession,
  event,
  keyOf,
  newWriter,
  note,
  pointAt,
  readBackward,
  readForward,
  review,
  searchIds,
  session,
} from "./fixtures.js";

/** `open` gives a new, empty store. */
export function describeStore(name: string, open: () => Promise<Store>) {
  let store: Store;
  const summary = (fields) => ({ summary: { ...IDLE, ...fields } });

  describe(name, () => {
    beforeEach(async () => {
      store = await open();
    });
    afterEach(() => store.close());

    describe("sessions", () => {
      it("creates a session with an empty main branch", async () => {
        const fields = { createdAt: 1.8e12, lastActivity: 1.8e12, metadata: { tags: [1, null] } };
        expect(await createSession(store, "a", fields)).toBe(true);
        expect(await store.getSession("a")).toEqual(session("a", fields));
        const main = {
          ...IDLE,
          key: keyOf("a"),
          sessionId: "a",
          id: "main",
          createdAt: 1.8e12,
          lastActivity: 1.8e12,
          head: { position: 0, sequence: 0 },
          details: {},
        };
        expect(await store.getBranch("a", "main")).toEqual(main);
        expect(await store.listBranches("a")).toEqual([main]);
      });

      it("finds nothing under unknown names", async () => {
        await createSession(store, "a");
        expect(await store.getSession("b")).toBeUndefined();
        expect(await store.updateSession("b", 1, () => ({}))).toBeUndefined();
        expect(await store.deleteSession("b")).toBe(false);
        expect(await store.getBranch("a", "other")).toBeUndefined();
        expect(await store.claim("a", "other")).toBeUndefined();
        expect(await store.listBranches("b")).toEqual([]);
        expect(await store.readFrom("b", 0)).toEqual([]);
        expect(await store.readBefore("b", 1)).toEqual([]);
        expect(await store.locate("b", 1)).toBeUndefined();
        expect(await store.findMark("b", "name")).toBeUndefined();
      });

      it("gives a contested id to exactly one creator", async () => {
        const users = ["first", "second"];
        const created = await Promise.all(
          users.map((userId) =>
            store.createSession(session("a", { userId }), { key: userId, id: "main" }),
          ),
        );
        expect(created.toSorted()).toEqual([false, true]);
        const winner = users[created.indexOf(true)];
        expect(await store.getSession("a")).toMatchObject({ userId: winner });
        expect(await store.listBranches("a")).toMatchObject([{ key: winner }]);
      });

      it("loses no update made at the same time as another", async () => {
        await createSession(store, "a", { metadata: { count: 0 } });
        const increment = ({ count }) => ({ count: count + 1 });
        await Promise.all([3000, 2000].map((time) => store.updateSession("a", time, increment)));
        expect(await store.getSession("a")).toMatchObject({
          metadata: { count: 2 },
          lastActivity: 3000,
        });
      });

      it("fails only the update that throws", async () => {
        const writer = await newWriter(store, "a");
        const results = await Promise.allSettled([
          createSession(store, "b"),
          store.updateSession("a", 2000, () => {
            throw new Error("too large");
          }),
          writer.write([event("kept")]),
        ]);
        expect(results).toMatchObject([
          { value: true },
          { reason: { message: "too large" } },
          { status: "fulfilled" },
        ]);
        expect(await store.getSession("a")).toEqual(session("a"));
        expect(await readForward(store, writer.key)).toEqual([event("kept")]);
      });

      it("never moves a session's activity back", async () => {
        const writer = await newWriter(store, "a");
        await writer.write([], summary({ lastActivity: 5000 }));
        await writer.write([], summary({ lastActivity: 4000 }));
        expect(await store.updateSession("a", 3000, () => ({}))).toMatchObject({
          lastActivity: 5000,
        });
      });

      it("deletes all that a session holds, and nothing of its neighbour's", async () => {
        const [gone, kept] = [await newWriter(store, "a"), await newWriter(store, "b")];
        const everything = (id) => ({
          ...summary({ wakeAt: 0 }),
          journal: { lines: [note(id)] },
          marks: [["input", id]],
          snapshot: { at: { position: 1, sequence: 1 }, body: note(id) },
          openedReviews: [review(id)],
          grants: [["tool", true]],
        });
        await store.commit([
          gone.next([event("a")], everything("a")),
          kept.next([event("b")], everything("b")),
        ]);

        expect(await store.deleteSession("a")).toBe(true);
        expect(await store.commit([gone.next([event("late")])])).toEqual([gone.key]);
        expect(await searchIds(store)).toEqual(["b"]);
        expect(await store.nextWakes(10, 0)).toMatchObject([{ sessionId: "b" }]);
        expect(await store.readFrom(gone.key, 0)).toEqual([]);
        expect(await store.findMark(gone.key, "input")).toBeUndefined();
        expect(await store.findReview("a")).toBeUndefined();
        expect(await readForward(store, kept.key)).toEqual([event("b")]);
        expect(await store.listGrants("b")).toEqual([["tool", true]]);

        await store.createSession(session("a"), { key: "again", id: "main" });
        expect(await store.listGrants("a")).toEqual([]);
        expect(await store.claim("a", "main")).toMatchObject({
          branch: { head: { position: 0 } },
          snapshot: undefined,
          journal: [],
        });
      });

      it("keeps nothing of an append that races a delete", async () => {
        const writer = await newWriter(store, "a");
        await Promise.all([
          store.deleteSession("a"),
          store.commit([writer.next([event("x")], { openedReviews: [review("r")] })]),
        ]);
        expect(await store.readFrom(writer.key, 0)).toEqual([]);
        expect(await store.findReview("r")).toBeUndefined();
        expect(await searchIds(store)).toEqual([]);
      });

      it("keeps users' names apart, whatever characters they hold", async () => {
        for (const name of AWKWARD_NAMES) {
          const writer = await newWriter(store, name, { userId: name, metadata: { [name]: name } });
          await writer.write([event(name)], {
            marks: AWKWARD_NAMES.map((mark) => [mark, mark + name]),
            grants: [[name, true]],
            openedReviews: [review(name, { role: name })],
          });
        }
        for (const name of AWKWARD_NAMES) {
          expect(await store.getSession(name)).toMatchObject({ id: name, userId: name });
          expect(await searchIds(store, { userId: name })).toEqual([name]);
          expect(await searchIds(store, { metadata: { [name]: name } })).toEqual([name]);
          expect(await readForward(store, keyOf(name))).toEqual([event(name)]);
          expect(await store.findMark(keyOf(name), name)).toBe(name + name);
          expect(await store.listGrants(name)).toEqual([[name, true]]);
          expect(await store.listReviews({ role: name, offset: 0, limit: 9 })).toEqual([
            review(name, { role: name }),
          ]);
        }
      });
    });

    it("takes names far longer than an index's entry", async () => {
      const [one, two] = [1, 2].map((end) => `${LONG_TEXT}${end}`);
      const { key, write } = await newWriter(store, "a", { metadata: { [one]: one } });
      await write([], {
        marks: [
          [one, "1"],
          [two, "2"],
        ],
        grants: [[one, true]],
        blobs: [[one, bytes("1")]],
        openedReviews: [review(one, { role: one })],
        toolCalls: [{ name: one, time: 0, denied: false }],
      });
      expect([await store.findMark(key, one), await store.findMark(key, two)]).toEqual(["1", "2"]);
      expect(await store.listGrants("a")).toEqual([[one, true]]);
      expect(await store.readBlob(key, two)).toBeUndefined();
      expect(await store.listReviews({ role: one, offset: 0, limit: 9 })).toHaveLength(1);
      expect(await searchIds(store, { metadata: { [one]: one } })).toEqual(["a"]);
    });

    describe("search", () => {
      it("matches the user and every metadata key, as strings", async () => {
        await createSession(store, "a", { userId: "one", metadata: { n: 1, list: [true] } });
        await createSession(store, "b", { userId: "one", metadata: { n: "1" } });
        await createSession(store, "c", { userId: "two", metadata: { n: 1, list: [true] } });
        const find = async (query) => (await searchIds(store, query)).sort();
        expect(await find({ metadata: {} })).toEqual(["a", "b", "c"]);
        expect(await find({ userId: "one" })).toEqual(["a", "b"]);
        expect(await find({ metadata: { n: "1" } })).toEqual(["a", "b", "c"]);
        expect(await find({ metadata: { n: "1", list: "[true]" } })).toEqual(["a", "c"]);
        expect(await find({ userId: "two", metadata: { n: "1" } })).toEqual(["c"]);
        expect(await find({ userId: "two", metadata: { n: "2" } })).toEqual([]);
      });

      it("follows a change of metadata", async () => {
        const writer = await newWriter(store, "a", { metadata: { topic: "old" } });
        await writer.write([], summary({ lastActivity: 2000 }));
        expect(await searchIds(store, { metadata: { topic: "old" } })).toEqual(["a"]);
        await store.updateSession("a", 3000, () => ({ topic: "new" }));
        expect(await searchIds(store, { metadata: { topic: "old" } })).toEqual([]);
        expect(await searchIds(store, { metadata: { topic: "new" } })).toEqual(["a"]);
      });

      it("orders by creation, or by activity as of the latest commit", async () => {
        const writer = await newWriter(store, "a");
        await createSession(store, "b", { createdAt: 2000, lastActivity: 2000 });
        await createSession(store, "c", { createdAt: 3000, lastActivity: 3000 });
        await writer.write([], summary({ lastActivity: 2500 }));
        expect(await searchIds(store)).toEqual(["c", "a", "b"]);
        expect(await searchIds(store, { sortDirection: "asc" })).toEqual(["b", "a", "c"]);
        expect(await searchIds(store, { sortBy: "createdAt" })).toEqual(["c", "b", "a"]);
        expect(await searchIds(store, { offset: 1, limit: 1 })).toEqual(["a"]);
      });

      it("pages through ties and common values without a gap or a repeat", async () => {
        const ids = Array.from({ length: 900 }, (_, index) => `s${index}`);
        await Promise.all(
          ids.map((id, n) => createSession(store, id, { metadata: { two: n % 2, three: n % 3 } })),
        );
        const query = { userId: "user", metadata: { two: "0", three: "0" } };
        const found: string[] = [];
        for (let offset = 0; offset < 200; offset += 40) {
          found.push(...(await searchIds(store, { ...query, offset, limit: 40 })));
        }
        expect(found.sort()).toEqual(ids.filter((_, n) => n % 6 === 0).sort());
      });
    });

    describe("claims", () => {
      it("refuses a replaced writer, whole, and stores the others", async () => {
        const [replaced, other] = [await newWriter(store, "a"), await newWriter(store, "b")];
        await store.claim("a", "main");
        const stale = replaced.next([event("stale")], {
          marks: [["input", "1"]],
          grants: [["tool", true]],
          openedReviews: [review("r")],
          snapshot: { at: { position: 1, sequence: 1 }, body: "{}" },
        });
        expect(await store.commit([stale, other.next([event("kept")])])).toEqual([replaced.key]);
        expect(await store.claim("a", "main")).toMatchObject({
          branch: { head: { position: 0 } },
          snapshot: undefined,
        });
        expect(await store.findMark(replaced.key, "input")).toBeUndefined();
        expect(await store.listGrants("a")).toEqual([]);
        expect(await store.findReview("r")).toBeUndefined();
        expect(await readForward(store, other.key)).toEqual([event("kept")]);
      });

      it("ends a claim on release, but not on an earlier writer's release", async () => {
        const earlier = await newWriter(store, "a");
        const writer = await claimWriter(store, "a");
        store.release(earlier.key, earlier.epoch);
        expect(await store.commit([writer.next([event("one")])])).toEqual([]);
        store.release(writer.key, writer.epoch);
        expect(await store.commit([writer.next([event("two")])])).toEqual([writer.key]);
      });

      it("leaves one writer of two claims made at once", async () => {
        await createSession(store, "a");
        const writers = await Promise.all([claimWriter(store, "a"), claimWriter(store, "a")]);
        expect(await store.commit(writers.map((writer) => writer.next([])))).toHaveLength(1);
      });

      it("either shows or refuses an append that races a claim", async () => {
        const writer = await newWriter(store, "a");
        const [refused, claim] = await Promise.all([
          store.commit([writer.next([event("x")])]),
          store.claim("a", "main"),
        ]);
        expect(claim!.branch.head.position).toBe(refused.length === 0 ? 1 : 0);
      });

      it("hands over the latest summary, snapshot and journal", async () => {
        const writer = await newWriter(store, "a");
        const latest = { lastActivity: 2000, messageCount: 2, wakeAt: 0, pinnedBundle: "hash" };
        const snapshot = { at: { position: 2, sequence: 1 }, body: note("é".repeat(2 ** 20)) };
        await writer.write([event(1)], {
          journal: { lines: [note("dropped")] },
          snapshot: { at: { position: 1, sequence: 1 }, body: "{}" },
        });
        await writer.write([note(2)], { journal: { keep: 0, lines: [note(1)] }, snapshot });
        await writer.write([], {
          journal: { lines: [note(2), note(3)] },
          summary: latest,
        });
        expect(await store.claim("a", "main")).toMatchObject({
          branch: { ...latest, head: snapshot.at },
          snapshot,
          journal: [note(1), note(2), note(3)],
        });
        const { key } = (await store.getBranch("a", "main"))!;
        expect(await store.readSnapshot(key, 0)).toBeUndefined();
        expect((await store.readSnapshot(key, 1))?.body).toBe("{}");
      });

      it("lists the branches that need waking, earliest first", async () => {
        const writers = await Promise.all(["a", "b", "c", "d"].map((id) => newWriter(store, id)));
        const setWakes = (times) =>
          store.commit(times.map((wakeAt, n) => writers[n].next([], summary({ wakeAt }))));
        const wakes = async (limit, offset) =>
          (await store.nextWakes(limit, offset)).map((branch) => branch.sessionId);
        await setWakes([9000, 0, null, 5000]);
        expect(await wakes(10, 0)).toEqual(["b", "d", "a"]);
        await setWakes([9000, null, 9500]);
        expect(await wakes(10, 0)).toEqual(["d", "a", "c"]);
        expect(await wakes(1, 1)).toEqual(["a"]);
      });
    });

    describe("logs", () => {
      it("refuses an append that is not at the head", async () => {
        const writer = await newWriter(store, "a");
        const first = writer.next([event("once")]);
        expect(await store.commit([first, first, writer.next([note("next")])])).toEqual([
          first.key,
        ]);
        for (const start of [first.start, { position: 3, sequence: 1 }]) {
          expect(await store.commit([{ ...first, start }])).toEqual([first.key]);
        }
        expect(await readForward(store, writer.key)).toEqual([event("once"), note("next")]);
      });

      it("refuses text that is not one line", async () => {
        const valid = (await newWriter(store, "a")).next([]);
        const journal = { lines: ["[\n]"] };
        for (const fields of [{ records: ["{\n}"] }, { records: [""] }, { journal }]) {
          expect(await store.commit([{ ...valid, ...fields }])).toEqual([valid.key]);
        }
      });

      it("reads a long log in bounded pieces, from anywhere and in both directions", async () => {
        const { key, write } = await newWriter(store, "a");
        const log = Array.from({ length: 6000 }, (_, n) =>
          (n % 3 === 0 ? note : event)(`${n} ü😀 `.repeat(30)),
        );
        await write(log.slice(0, 3000));
        for (let n = 3000; n < log.length; n += 100) await write(log.slice(n, n + 100));

        for (const position of [0, 1, 2999, 3000, 5999, 6000]) {
          expect(await readForward(store, key, position)).toEqual(log.slice(position));
          expect(await readBackward(store, key, position)).toEqual(log.slice(0, position));
          for (const read of [store.readFrom(key, position), store.readBefore(key, position)]) {
            const segments = await read;
            const text = segments.flatMap((segment) => segment.records).join("");
            expect(text.length).toBeLessThan(2 * READ_BYTES);
            for (const { start } of segments) expect(start).toEqual(pointAt(log, start.position));
          }
        }
      });

      it("keeps a record larger than a read", async () => {
        const { key, write } = await newWriter(store, "a");
        const log = [event("before"), event("x".repeat(8 * READ_BYTES)), event("after")];
        await write(log);
        await write([]);
        expect(await readForward(store, key)).toEqual(log);
        expect(await readBackward(store, key, 3)).toEqual(log);
      });

      it("locates each event, past long runs of other records", async () => {
        const { key, write } = await newWriter(store, "a");
        const filler = Array.from({ length: 6 }, () => note("x".repeat(READ_BYTES / 2)));
        for (const n of [1, 2, 3]) await write([...filler, event(n)]);
        for (const n of [1, 2, 3]) {
          const start = (await store.locate(key, n))!;
          const [segment] = await store.readFrom(key, start.position);
          expect(segment.start).toEqual(start);
          expect(segment.records).toContain(event(n));
        }
        expect(await store.locate(key, 0)).toBeUndefined();
        expect(await store.locate(key, 4)).toBeUndefined();
      });

      it("remembers the latest value of each mark and grant", async () => {
        const [writer, other] = [await newWriter(store, "a"), await newWriter(store, "b")];
        await writer.write([], { marks: [["input", "queued"]], grants: [["tool", true]] });
        await writer.write([], { marks: [["input", ""]], grants: [["tool", false]] });
        expect(await store.findMark(writer.key, "input")).toBe("");
        expect(await store.listGrants("a")).toEqual([["tool", false]]);
        expect(await store.findMark(other.key, "input")).toBeUndefined();
        expect(await store.listGrants("b")).toEqual([]);
      });
    });

    describeBranches(() => store);
    describeBytes(() => store);
    describeUsers(() => store);
    describeUsage(() => store);
    describeEvals(() => store);

    it("lists open reviews oldest first, and still finds closed ones", async () => {
      const writer = await newWriter(store, "a");
      const late = review("late", { createdAt: "2027-01-03T00:00:00.000Z" });
      const legal = review("legal", { createdAt: "2027-01-02T00:00:00.000Z", role: "legal" });
      const early = review("early", { arguments: { amount: 5 } });
      const list = (query) => store.listReviews({ offset: 0, limit: 10, ...query });
      await writer.write([], { openedReviews: [late, legal, early] });
      expect(await list({})).toEqual([early, legal, late]);
      expect(await list({ role: "staff", offset: 1 })).toEqual([late]);
      await writer.write([], { closedReviews: ["early"] });
      expect(await list({ limit: 1 })).toEqual([legal]);
      expect(await store.findReview("early")).toEqual(early);
    });

    it("prunes only the bundles that are neither kept nor pinned", async () => {
      const writer = await newWriter(store, "a");
      for (const hash of ["kept", "kept", "pinned", "unpinned"]) {
        await store.putBundle(hash, bundle(`"${hash}\0"`));
      }
      await writer.write([], summary({ pinnedBundle: "unpinned" }));
      await writer.write([], summary({ pinnedBundle: "pinned" }));
      await store.pruneBundles(["kept"]);
      expect(await store.getBundle("kept")).toEqual(bundle('"kept\0"'));
      expect(await store.getBundle("pinned")).toBeDefined();
      expect(await store.getBundle("unpinned")).toBeUndefined();
    });

    it("finishes the writes in hand on closing, and rejects later calls", async () => {
      const created = createSession(store, "a");
      await store.close();
      expect(await created).toBe(true);
      await expect(store.getSession("a")).rejects.toThrow("closed");
      await expect(createSession(store, "b")).rejects.toThrow("closed");
      await expect(store.commit([])).rejects.toThrow("closed");
    });
  });
}
