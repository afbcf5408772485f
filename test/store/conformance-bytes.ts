/** The part of the conformance suite about blobs and the pages of cubbies. */
import { hash, randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import type { Store } from "../../src/store/store.js";
import {
  AWKWARD_NAMES,
  bytes,
  event,
  keyOf,
  newForkWriter,
  newWriter,
  pageTexts,
  pages,
  textOf,
} from "./fixtures.js";

/** Enough for a store to write them in several steps. */
const MANY_PAGES = Array.from({ length: 300 }, (_, index) => [index + 1, randomBytes(4096)]);

const digests = (all) => all.map(([page, content]) => `${page} ${hash("sha256", content)}`);

export function describeBytes(current: () => Store) {
  describe("blobs", () => {
    it("keeps the first bytes stored under an id, until it is removed", async () => {
      const store = current();
      const [{ key, write }, other] = [await newWriter(store, "a"), await newWriter(store, "b")];
      await write([], { blobs: AWKWARD_NAMES.map((id) => [id, bytes(JSON.stringify(id))]) });
      await write([], { blobs: [["a", bytes("again")]] });
      await other.write([], { blobs: [["a", bytes("brief")]], removedBlobs: ["a"] });
      for (const id of AWKWARD_NAMES) {
        expect(textOf(await store.readBlob(key, id))).toBe(JSON.stringify(id));
      }
      expect(await store.readBlob(other.key, "a")).toBeUndefined();
      await write([], { removedBlobs: ["a", "unknown"] });
      expect(await store.readBlob(key, "a")).toBeUndefined();
    });

    it.each([
      ["no bytes", () => new Uint8Array(0)],
      ["part of a buffer", () => bytes("before it after").subarray(7, 9)],
      ["32 MB", () => Buffer.alloc(32 * 2 ** 20, randomBytes(1001))],
    ])("gives back a blob of %s exactly", async (_, make) => {
      const { key, write } = await newWriter(current(), "a");
      const blob = make();
      await write([], { blobs: [["file", blob]] });
      expect(Buffer.compare((await current().readBlob(key, "file"))!, blob)).toBe(0);
    });

    it("gives any range of a blob, as far as it goes", async () => {
      const { key, write } = await newWriter(current(), "a");
      const mb = 2 ** 20;
      const blob = randomBytes(2 * mb + 10);
      await write([], { blobs: [["file", blob]] });
      const places = [0, 1, mb - 1, mb, mb + 1, 2 * mb, blob.length, 3 * mb];
      for (const [index, start] of places.entries()) {
        for (const end of places.slice(index)) {
          const read = await current().readBlob(key, "file", { start, end });
          expect(blob.subarray(start, end).equals(read), `${start} to ${end}`).toBe(true);
        }
      }
      expect(await current().readBlob(key, "none", { start: 0, end: 1 })).toBeUndefined();
    });
  });

  describe("checkpoints", () => {
    it("gives each page as it was at a position, a few at a time", async () => {
      const store = current();
      const { key, write } = await newWriter(store, "a");
      const save = (cubby, position, texts) =>
        write([], { checkpoints: [{ cubby, position, pages: pages(texts) }] });
      await save("c", 10, { 1: "one", 2: "two" });
      await save("c", 10, { 7: "seven" });
      await save("c", 20, { 2: "TWO", 3: "THREE", 4: "FOUR" });
      await save("c\0", 5, { 1: "other", 9: "other" });

      const read = async (position, after, limit) =>
        pageTexts(await store.readPages(key, "c", position, after, limit));
      expect(await read(9, 0, 9)).toEqual([]);
      expect(await read(10, 0, 9)).toEqual(["1 one", "2 two", "7 seven"]);
      expect(await read(20, 0, 3)).toEqual(["1 one", "2 TWO", "3 THREE"]);
      expect(await read(20, 3, 3)).toEqual(["4 FOUR", "7 seven"]);
      expect(await read(19, 2, 1)).toEqual(["7 seven"]);
      const forked = await newForkWriter(store, "a", "f");
      expect(await store.readPages(forked.key, "c", 20, 0, 9)).toEqual([]);
    });

    it("stores all of a large checkpoint, or none if its append is refused", async () => {
      const store = current();
      const [kept, replaced, deleted] = await Promise.all(
        ["a", "b", "c"].map((id) => newWriter(store, id)),
      );
      await store.claim("b", "main");
      await store.deleteSession("c");
      const checkpoints = [{ cubby: "c", position: 1, pages: MANY_PAGES }];
      for (const writer of [kept, replaced, deleted]) {
        const refused = await store.commit([writer.next([event("one")], { checkpoints })]);
        expect(refused).toEqual(writer === kept ? [] : [writer.key]);
        const stored = await store.readPages(writer.key, "c", 1, 0, 1000);
        expect(digests(stored)).toEqual(writer === kept ? digests(MANY_PAGES) : []);
      }
    });

    it("stores no page or blob of a refused append", async () => {
      const store = current();
      const { key, next } = await newWriter(store, "a");
      await store.claim("a", "main");
      const checkpoints = [{ cubby: "c", position: 0, pages: pages({ 1: "x" }) }];
      const append = next([], { checkpoints, blobs: [["file", bytes("x")]] });
      expect(await store.commit([append])).toEqual([key]);
      expect(await store.readPages(key, "c", 0, 0, 9)).toEqual([]);
      expect(await store.readBlob(key, "file")).toBeUndefined();
    });
  });

  describe("shared cubbies", () => {
    const receipt = ({ key, epoch }, scope, call, keepScopes: string[] = []) => {
      return { branchKey: key, epoch, scope, call, result: `${call}\0`, keepScopes };
    };
    async function write(name, fields) {
      const expected = await current().getSharedCubby(name);
      const change = { name, expected, state: `${expected}+`, pages: [], ...fields };
      expect(await current().writeSharedCubby(change)).toBe(true);
    }

    it("keeps the latest state and pages of each", async () => {
      const store = current();
      expect(await store.getSharedCubby("s")).toBeUndefined();
      await write("s", { userId: "user", pages: pages({ 1: "one", 2: "two", 3: "three" }) });
      await write("s", { userId: "user", state: "\0", pages: pages({ 2: "TWO" }) });
      await write("s\0", { pages: pages({ 1: "other", 4: "other" }) });
      expect(await store.getSharedCubby("s")).toBe("\0");
      expect(pageTexts(await store.readSharedPages("s", 0, 2))).toEqual(["1 one", "2 TWO"]);
      expect(pageTexts(await store.readSharedPages("s", 2, 2))).toEqual(["3 three"]);
    });

    it("stores all of a large write with its receipt, or none of it", async () => {
      const store = current();
      const a = await newWriter(store, "a");
      const large = { name: "s", pages: MANY_PAGES, receipt: receipt(a, "turn", "1") };
      await write("s", { ...large, state: "first" });
      expect(await store.findReceipt("s", a.key, "1")).toBe("1\0");

      const zeros = MANY_PAGES.map(([page]) => [page, new Uint8Array(4096)]);
      const late = { ...large, state: "late", pages: zeros };
      expect(await store.writeSharedCubby({ ...late, expected: "other" })).toBe(false);
      await store.claim("a", "main");
      expect(await store.writeSharedCubby({ ...late, expected: "first" })).toBe(false);
      expect(await store.getSharedCubby("s")).toBe("first");
      expect(digests(await store.readSharedPages("s", 0, 1000))).toEqual(digests(MANY_PAGES));
    });

    it.each([undefined, "known"])("lets one of two writers move on from %s", async (expected) => {
      const store = current();
      const a = await newWriter(store, "a");
      if (expected) await write("s", { state: expected });
      const states = ["first", "second"];
      const written = await Promise.all(
        states.map((state) =>
          store.writeSharedCubby({
            name: "s",
            expected,
            state,
            pages: pages({ 1: state }),
            receipt: receipt(a, "turn", state),
          }),
        ),
      );
      expect(written.toSorted()).toEqual([false, true]);
      const [winner, loser] = written[0] ? states : states.toReversed();
      expect(await store.getSharedCubby("s")).toBe(winner);
      expect(pageTexts(await store.readSharedPages("s", 0, 9))).toEqual([`1 ${winner}`]);
      expect(await store.findReceipt("s", keyOf("a"), winner)).toBe(`${winner}\0`);
      expect(await store.findReceipt("s", keyOf("a"), loser)).toBeUndefined();
    });

    it("drops only that branch's receipts, for that cubby, in scopes not kept", async () => {
      const store = current();
      const [a, b] = await Promise.all([newWriter(store, "a"), newWriter(store, "b")]);
      await write("s", { receipt: receipt(b, "old", "1") });
      await write("t", { receipt: receipt(a, "old", "1") });
      await write("s", { receipt: receipt(a, "start", "0") });
      await write("s", { receipt: receipt(a, "old", "1", ["start"]) });
      await write("s", { receipt: receipt(a, "new", "2", ["start"]) });
      await write("s", { receipt: receipt(a, "new", "3", ["start"]) });
      await write("s", {});
      const found = ["0", "1", "2", "3"].map((call) => store.findReceipt("s", keyOf("a"), call));
      expect(await Promise.all(found)).toEqual(["0\0", undefined, "2\0", "3\0"]);
      expect(await store.findReceipt("s", keyOf("b"), "1")).toBe("1\0");
      expect(await store.findReceipt("t", keyOf("a"), "1")).toBe("1\0");
    });

    it.each([
      ["replaced", () => current().claim("a", "main")],
      ["released", ({ key, epoch }) => current().release(key, epoch)],
      ["deleted", () => current().deleteSession("a")],
    ])("refuses a write whose caller's claim was %s", async (_, end) => {
      const store = current();
      const a = await newWriter(store, "a");
      await write("old", { state: "before" });
      await end(a);
      const late = { state: "late", pages: pages({ 1: "late" }), receipt: receipt(a, "turn", "1") };
      for (const [name, expected] of [
        ["old", "before"],
        ["new", undefined],
      ]) {
        expect(await store.writeSharedCubby({ name, expected, ...late })).toBe(false);
        expect(await store.getSharedCubby(name)).toBe(expected);
        expect(await store.readSharedPages(name, 0, 9)).toEqual([]);
        expect(await store.findReceipt(name, a.key, "1")).toBeUndefined();
      }
    });

    it("either shows a new claim the receipt of a write that races it, or refuses the write", async () => {
      const store = current();
      const a = await newWriter(store, "a");
      const change = { name: "s", expected: undefined, state: "new", pages: [] };
      const [isStored, found] = await Promise.all([
        store.writeSharedCubby({ ...change, receipt: receipt(a, "turn", "1") }),
        store.claim("a", "main").then(() => store.findReceipt("s", a.key, "1")),
      ]);
      expect(found !== undefined).toBe(isStored);
    });

    it("outlives the sessions that wrote it, whose receipts go", async () => {
      const store = current();
      const a = await newWriter(store, "a");
      const fields = { userId: "user", receipt: receipt(a, "turn", "call") };
      await write("s", { ...fields, pages: pages({ 1: "one" }) });
      await store.deleteSession("a");
      await write("s", { userId: "user", pages: pages({ 2: "late" }) });
      expect(pageTexts(await store.readSharedPages("s", 0, 9))).toEqual(["1 one", "2 late"]);
      expect(await store.findReceipt("s", keyOf("a"), "call")).toBeUndefined();
    });
  });
}
