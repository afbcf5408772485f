/** What every implementation of `Store` must do. */
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { READ_BYTES, type Store } from "../../src/store/store.js";
import { describeBranches } from "./conformance-branches.js";
import { describeBytes } from "./conformance-bytes.js";
import { describeEvals } from "./conformance-evals.js";
import { describeSessions } from "./conformance-sessions.js";
import { describeUsers } from "./conformance-users.js";
import { describeUsage } from "./conformance-usage.js";
import {
  LONG_TEXT,
  IDLE,
  bundle,
  bytes,
  claimWriter,
  createSession,
  event,
  newWriter,
  note,
  pointAt,
  readBackward,
  readForward,
  review,
  searchIds,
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

      it("keeps records and snapshots of megabytes, and reads one at a time", async () => {
        const { key, write } = await newWriter(store, "a");
        const long = (letter) => `é😀${letter}`.repeat(400_000);
        const log = [
          event(long("a")),
          note(long("b")),
          event(1),
          note(2),
          event(long("c")),
          event(3),
        ];
        const at = pointAt(log, log.length);
        await write(log, { snapshot: { at, body: note(long("d")) } });
        await write([], { snapshot: { at, body: note(long("e")) } });
        await write([event(4)]);
        log.push(event(4));

        expect(await readForward(store, key)).toEqual(log);
        expect(await readBackward(store, key, log.length)).toEqual(log);
        expect(await store.readSnapshot(key, 100)).toEqual({ at, body: note(long("e")) });
        for (const position of log.keys()) {
          for (const read of [store.readFrom(key, position), store.readBefore(key, position + 1)]) {
            const segments = await read;
            const records = segments.flatMap((segment) => segment.records);
            expect(records.filter(({ length }) => length > READ_BYTES).length).toBeLessThan(2);
            expect(records[position - segments[0].start.position]).toBe(log[position]);
            for (const { start } of segments) expect(start).toEqual(pointAt(log, start.position));
          }
        }
        const starts = await Promise.all([1, 2, 3, 4].map((n) => store.locate(key, n)));
        expect(starts.map(({ position }) => position)).toMatchObject({ 0: 0, 1: 2, 3: 5 });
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

    describeSessions(() => store);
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
