/** The part of the conformance suite about sessions, and searching them. */
import { beforeEach, describe, expect, it } from "vitest";
import type { Store } from "../../src/store/store.js";
import {
  AWKWARD_NAMES,
  IDLE,
  createSession,
  event,
  keyOf,
  newWriter,
  note,
  readForward,
  review,
  searchIds,
  session,
} from "./fixtures.js";

export function describeSessions(current: () => Store) {
  let store: Store;
  const summary = (fields) => ({ summary: { ...IDLE, ...fields } });
  beforeEach(() => void (store = current()));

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

    it("pages by activity in exact order, wherever a page starts within a second", async () => {
      const times = Array.from({ length: 30 }, (_, n) => ((n * 7) % 30) * 230);
      for (const time of times) {
        await createSession(store, `s${time}`, { createdAt: 0, lastActivity: time });
      }
      const oldestFirst = times.toSorted((a, b) => a - b).map((time) => `s${time}`);
      const orders = { asc: oldestFirst, desc: oldestFirst.toReversed() };
      for (const [sortDirection, ids] of Object.entries(orders)) {
        for (let offset = 0; offset <= ids.length; offset++) {
          const query = { sortBy: "lastActivity", sortDirection, offset, limit: 3 };
          expect(await searchIds(store, query)).toEqual(ids.slice(offset, offset + 3));
        }
      }
    });

    it.each([
      ["lastActivity", "desc"],
      ["lastActivity", "asc"],
      ["createdAt", "desc"],
      ["createdAt", "asc"],
    ])("goes on after any session, by %s %s, also within ties", async (sortBy, sortDirection) => {
      for (let n = 0; n < 24; n++) {
        const times = { createdAt: (n % 4) * 400, lastActivity: 1200 + (n % 7) * 400 };
        await createSession(store, `s${n}`, { ...times, metadata: { half: n % 2 } });
      }
      const writer = await newWriter(store, "written");
      await writer.write([], summary({ lastActivity: 2400 }));

      for (const filter of [{}, { userId: "user", metadata: { half: "0" } }]) {
        const query = { ...filter, sortBy, sortDirection };
        const all = await store.searchSessions({ ...query, offset: 0, limit: 99 });
        const ids = all.map(({ id }) => id);
        expect(ids).toHaveLength(filter.metadata ? 12 : 25);
        for (const [index, { id, [sortBy]: time }] of all.entries()) {
          const page = { ...query, after: { time, id }, limit: 3 };
          expect(await searchIds(store, page)).toEqual(ids.slice(index + 1, index + 4));
          expect(await searchIds(store, { ...page, offset: 2 })).toEqual(
            ids.slice(index + 3, index + 6),
          );
          const firstTie = all.findIndex((session) => session[sortBy] === time);
          expect(await searchIds(store, { ...page, after: { time, id: "gone" } })).toEqual(
            ids.slice(firstTie, firstTie + 3),
          );
        }
      }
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
}
