/** The part of the conformance suite about forks, journals and values. */
import { describe, expect, it } from "vitest";
import type { Store } from "../../src/store/store.js";
import {
  AWKWARD_NAMES,
  FORK_START,
  IDLE,
  bytes,
  createSession,
  event,
  fork,
  keyOf,
  newForkWriter,
  newWriter,
  note,
  review,
  searchIds,
} from "./fixtures.js";

export function describeBranches(current: () => Store) {
  describe("branches", () => {
    it("creates a branch as given, and counts it as its session's activity", async () => {
      const store = current();
      await (await newWriter(store, "a")).write([]);
      await createSession(store, "b", { lastActivity: 2000 });
      expect(await searchIds(store)).toEqual(["b", "a"]);

      const row = fork("a", "f", {
        createdAt: 3000,
        lastActivity: 3000,
        messageCount: 4,
        wakeAt: 9000,
        pinnedBundle: "hash",
        details: { name: AWKWARD_NAMES.join(), tags: ["x"], metadata: { n: null } },
      });
      expect(await store.createBranch(row)).toBe(true);
      expect(await store.listBranches("a")).toEqual([expect.objectContaining({ id: "main" }), row]);
      expect(await store.nextWakes(9, 0)).toEqual([row]);
      expect(await searchIds(store)).toEqual(["a", "b"]);
    });

    it("gives a contested id to one creator, and none in a missing session", async () => {
      const store = current();
      await createSession(store, "a");
      const keys = ["one", "two"];
      const created = await Promise.all(
        keys.map((key) => store.createBranch(fork("a", "f", { key }))),
      );
      expect(created.toSorted()).toEqual([false, true]);
      expect(await store.getBranch("a", "f")).toMatchObject({ key: keys[created.indexOf(true)] });
      expect(await store.createBranch(fork("b", "f"))).toBe(false);
    });

    it("reads only a fork's own records, wherever the read begins", async () => {
      const store = current();
      await (await newWriter(store, "a")).write([event("inherited")]);
      const { key, write } = await newForkWriter(store, "a", "f");
      expect(await store.readFrom(key, 0)).toEqual([]);
      expect(await store.readBefore(key, 99)).toEqual([]);

      const records = [note(1), event(2)];
      await write(records);
      await write([]);
      const own = [{ start: FORK_START, records }];
      expect(await store.readFrom(key, 0)).toEqual(own);
      expect(await store.readBefore(key, 99)).toEqual(own);
      expect(await store.readBefore(key, FORK_START.position)).toEqual([]);
      expect(await store.locate(key, FORK_START.sequence)).toBeUndefined();
      expect(await store.locate(key, FORK_START.sequence + 1)).toEqual(FORK_START);
    });

    it("loses no update of the details, and fails only the one that throws", async () => {
      const store = current();
      const writer = await newWriter(store, "a");
      await writer.write([event(1)]);
      const addTag = ({ tags = [] }) => ({ tags: [...tags, "x"] });
      const results = await Promise.allSettled([
        store.updateBranch("a", "main", addTag),
        store.updateBranch("a", "main", () => {
          throw new Error("too large");
        }),
        store.updateBranch("a", "main", addTag),
        store.updateBranch("a", "other", addTag),
      ]);
      expect(results).toMatchObject([
        { value: true },
        { reason: { message: "too large" } },
        { value: true },
        { value: false },
      ]);
      await writer.write([event(2)]);
      expect((await store.getBranch("a", "main"))!.details).toEqual({ tags: ["x", "x"] });
    });

    it("deletes all that a branch holds, and nothing of its sibling's", async () => {
      const store = current();
      const kept = await newWriter(store, "a");
      const gone = await newForkWriter(store, "a", "f");
      const everything = (id) => ({
        summary: { ...IDLE, wakeAt: 0 },
        journal: { lines: [note(id)] },
        marks: [["input", id]],
        snapshot: { at: { position: 1, sequence: 1 }, body: note(id) },
        checkpoints: [{ cubby: "c", position: 1, pages: [[1, bytes(id)]] }],
        blobs: [["file", bytes(id)]],
        openedReviews: [review(id)],
        grants: [[id, true]],
      });
      const countHoldings = async (key, id) => {
        const found = await Promise.all([
          store.readFrom(key, 0),
          store.findMark(key, "input"),
          store.readSnapshot(key, 99),
          store.readPages(key, "c", 99, 0, 9),
          store.readBlob(key, "file"),
          store.findReview(id),
        ]);
        return found.flat().filter(Boolean).length;
      };
      await kept.write([event(1)], everything("kept"));
      await gone.write([event(1)], everything("gone"));
      expect(await countHoldings(gone.key, "gone")).toBe(6);

      await store.deleteBranches([gone.key, gone.key, "unknown"]);
      expect(await store.commit([gone.next([event("late")])])).toEqual([gone.key]);
      expect(await countHoldings(gone.key, "gone")).toBe(0);
      expect(await countHoldings(kept.key, "kept")).toBe(6);
      expect(await store.nextWakes(9, 0)).toMatchObject([{ key: kept.key }]);
      expect(await store.listGrants("a")).toHaveLength(2);

      const again = fork("a", "f", { key: "again" });
      expect(await store.createBranch(again)).toBe(true);
      expect(await store.claim("a", "f")).toMatchObject({ branch: again, journal: [] });
    });

    it("keeps a session's activity when a delete races a sibling's append", async () => {
      const store = current();
      const kept = await newWriter(store, "a");
      const gone = await newForkWriter(store, "a", "f");
      await gone.write([], { summary: { ...IDLE, lastActivity: 2000 } });
      await Promise.all([
        store.deleteBranches([gone.key]),
        kept.write([], { summary: { ...IDLE, lastActivity: 3000 } }),
      ]);
      expect(await store.getSession("a")).toMatchObject({ lastActivity: 3000 });
      expect(await store.listBranches("a")).toMatchObject([{ key: keyOf("a") }]);
    });
  });

  describe("journals", () => {
    it.each([
      [0, [9]],
      [1, [1, 9]],
      [2, [1, 2, 9]],
      [3, [1, 2, 3, 9]],
      [7, [1, 2, 3, 4, 9]],
    ])("keeps the first %i lines, then adds the new ones", async (keep, expected) => {
      const store = current();
      const { write } = await newWriter(store, "a");
      await write([], { journal: { lines: [1, 2].map(note) } });
      await write([], { journal: { lines: [3, 4].map(note) } });
      await write([], { journal: { keep, lines: [note(9)] } });
      await write([]);
      expect((await store.claim("a", "main"))!.journal).toEqual(expected.map(note));
    });

    it("refuses a length to keep that is not a count", async () => {
      const valid = (await newWriter(current(), "a")).next([]);
      for (const keep of [-1, 0.5, NaN]) {
        const append = { ...valid, journal: { keep, lines: [] } };
        expect(await current().commit([append])).toEqual([valid.key]);
      }
    });
  });

  describe("values", () => {
    it("keeps the server's apart from each session's, which go with it", async () => {
      const store = current();
      await Promise.all([createSession(store, "a"), createSession(store, "")]);
      for (const sessionId of [undefined, "a", ""]) {
        expect(await store.updateValue({ sessionId, name: "n" }, () => `${sessionId}`)).toBe(true);
      }
      await store.deleteSession("a");
      expect(await store.updateValue({ sessionId: "a", name: "n" }, () => "late")).toBe(false);
      expect(await store.listValues({ sessionId: "a" })).toEqual([]);
      expect(await store.listValues({ sessionId: "" })).toEqual([["n", ""]]);
      expect(await store.listValues({})).toEqual([["n", "undefined"]]);
    });

    it("lists by literal prefix, in order of name", async () => {
      const store = current();
      const names = [...AWKWARD_NAMES, "a b", "a\u{10ffff}z", "b"].sort();
      await Promise.all(names.map((name) => store.updateValue({ name }, () => name)));
      for (const prefix of ["", "a", "a\0", `'"\\`, "%", "_", "1."]) {
        const matches = names.filter((name) => name.startsWith(prefix));
        expect(await store.listValues({ prefix })).toEqual(matches.map((name) => [name, name]));
      }
    });

    it("loses no update, survives one that throws, and removes on undefined", async () => {
      const store = current();
      const update = (change) => store.updateValue({ name: "n" }, change);
      await Promise.all([1, 2, 3].map(() => update((value = "") => `${value}x`)));
      const refused = update(() => {
        throw new Error("invalid");
      });
      await expect(refused).rejects.toThrow("invalid");
      expect(await store.listValues({})).toEqual([["n", "xxx"]]);
      await update(() => undefined);
      expect(await store.listValues({})).toEqual([]);
    });
  });
}
