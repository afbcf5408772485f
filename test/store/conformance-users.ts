/** The part of the conformance suite about exporting and erasing a user. */
import { describe, expect, it } from "vitest";
import type { Store } from "../../src/store/store.js";
import { AWKWARD_NAMES, createSession, keyOf, pages } from "./fixtures.js";

function addUsage(store: Store, userId, id, time) {
  const about = { agentId: "agent", sessionId: "s", branchId: "main", runId: null, model: "m" };
  const counts = { inputTokens: 1, outputTokens: 1, cost: null, charged: { tokens: 2, cost: 0 } };
  const record = { id, time, userId, ...about, ...counts, estimated: false };
  return store.reserveUsage(userId, undefined, () => ({ ...record, status: "completed" }));
}

function addCubby(store: Store, name, userId) {
  const content = { state: "written", pages: pages({ 1: "page" }) };
  return store.writeSharedCubby({ name, userId, expected: undefined, ...content });
}

export function describeUsers(current: () => Store) {
  describe("users", () => {
    it("lists each one's sessions and cubbies, however alike their ids", async () => {
      const store = current();
      for (const [index, userId] of AWKWARD_NAMES.entries()) {
        await createSession(store, `new ${index}`, { userId, createdAt: 2000 });
        await createSession(store, `old ${index}`, { userId, createdAt: 1000 });
        await addCubby(store, `notes/${userId}`, userId);
      }
      await addCubby(store, "everyone's", undefined);
      for (const [index, userId] of AWKWARD_NAMES.entries()) {
        expect(await store.listUserSessionIds(userId)).toEqual([`old ${index}`, `new ${index}`]);
        expect(await store.listUserCubbies(userId)).toEqual([`notes/${userId}`]);
      }
    });

    it("pages through usage once, also where records share a time", async () => {
      const store = current();
      const times = { c: 5, a: 5, e: 1, b: 5, d: 9 };
      for (const [id, time] of Object.entries(times)) await addUsage(store, "user", id, time);
      await addUsage(store, "other", "x", 5);
      const read = [];
      for (let page = 0; page < 4; page++) {
        read.push(...(await store.readUserUsage("user", read.at(-1), 2)));
      }
      expect(read.map(({ id }) => id).join("")).toBe("eabcd");
    });

    it("pages through one branch's scores in the order they were added", async () => {
      const store = current();
      const figures = { value: null, passed: null, judgeMs: null, judgeCost: null };
      const names = { evaluatorName: "e", evaluatorVersion: "1", agentName: "agent" };
      for (const sessionId of ["a", "b"]) {
        await createSession(store, sessionId);
        for (const time of [3, 1, 2]) {
          const place = { sessionId, branchId: "main", turnIndex: 0 };
          const record = { id: sessionId + time, ...place, ...names };
          await store.addScore({ record, time, ...figures });
        }
      }
      const page = async (offset) =>
        (await store.readBranchScores(keyOf("a"), offset, 2)).map(({ id }) => id);
      expect([await page(0), await page(2), await page(4)]).toEqual([["a3", "a1"], ["a2"], []]);
      expect(await store.readBranchScores("unknown", 0, 2)).toEqual([]);
    });

    it("erases all of one's usage and cubbies, and nobody else's", async () => {
      const store = current();
      const ids = Array.from({ length: 1100 }, (_, index) => `call ${index}`);
      await Promise.all(ids.map((id) => addUsage(store, "user", id, 1)));
      await addUsage(store, "other", "kept", 1);
      const owners = { first: "user", second: "user", others: "other", shared: undefined };
      for (const [name, userId] of Object.entries(owners)) await addCubby(store, name, userId);

      await store.deleteUserRecords("user");
      expect(await store.listUsage({}, 0, 10)).toMatchObject([{ id: "kept" }]);
      for (const [name, userId] of Object.entries(owners)) {
        expect(await store.getSharedCubby(name)).toBe(userId === "user" ? undefined : "written");
        expect(await store.readSharedPages(name, 0, 9)).toHaveLength(userId === "user" ? 0 : 1);
      }
    });
  });
}
