/** The part of the conformance suite about the usage of models. */
import { describe, expect, it } from "vitest";
import type { Store } from "../../src/store/store.js";
import { AWKWARD_NAMES, usageRecord as record } from "./fixtures.js";

const DAY = 86_400_000;

export function describeUsage(current: () => Store) {
  const add = (added) => current().reserveUsage(added.userId, undefined, () => added);
  const idsOf = async (filter, offset = 0, limit = 100) =>
    (await current().listUsage(filter, offset, limit)).map(({ id }) => id);

  async function spentSince(since) {
    let seen;
    await current().reserveUsage("user", since, (spent) => {
      seen = spent;
      return record(`probe ${since}`, { charged: { tokens: 0, cost: 0 } });
    });
    return seen;
  }

  describe("usage", () => {
    it("shows a reservation what that user has been charged since a time", async () => {
      await add(record("old", { time: 99 }));
      await add(record("new", { time: 100 }));
      await add(record("other's", { time: 100, userId: "other" }));
      expect(await spentSince(100)).toEqual({ tokens: 15, cost: 0.5 });
      expect(await spentSince(0)).toEqual({ tokens: 30, cost: 1 });
      expect(await spentSince(undefined)).toEqual({ tokens: 0, cost: 0 });
    });

    it("decides parallel reservations one at a time, and stores none that is refused", async () => {
      const reserve = (id) =>
        current().reserveUsage("user", 0, ({ tokens }) => {
          if (tokens >= 45) throw new Error("No room.");
          return record(id);
        });
      const outcomes = await Promise.allSettled([..."abcdefgh"].map(reserve));
      const refusals = outcomes.flatMap(({ reason }) => reason?.message ?? []);
      expect(refusals).toEqual(Array(5).fill("No room."));
      expect(await idsOf({})).toHaveLength(3);
    });

    it("replaces a record when its call ends, and adds none that was not reserved", async () => {
      await add(record("a", { status: "started", charged: { tokens: 4000, cost: 9 } }));
      await current().putUsage(record("a"));
      await current().putUsage(record("unknown"));
      expect(await current().listUsage({}, 0, 10)).toEqual([record("a")]);
      expect(await spentSince(0)).toEqual({ tokens: 15, cost: 0.5 });
    });

    it("lists newest first, by page and by time", async () => {
      for (const [id, time] of Object.entries({ a: 1, d: 3, b: 2, c: 2 })) {
        await add(record(id, { time }));
      }
      expect(await idsOf({})).toEqual(["d", "c", "b", "a"]);
      expect(await idsOf({}, 1, 2)).toEqual(["c", "b"]);
      expect(await idsOf({ from: 2, to: 3 })).toEqual(["c", "b"]);
    });

    it.each(["agentId", "userId", "sessionId", "model"])(
      "filters and groups by any %s",
      async (key) => {
        for (const [index, name] of AWKWARD_NAMES.entries())
          await add(record(`${index}`, { [key]: name }));
        for (const [index, name] of AWKWARD_NAMES.entries()) {
          expect(await idsOf({ [key]: name })).toEqual([`${index}`]);
        }
        const groups = await current().sumUsage({}, [key]);
        expect(groups.map((group) => group[key]).sort()).toEqual([...AWKWARD_NAMES].sort());
      },
    );

    it("sums by day in UTC, and gives zeros for nothing", async () => {
      const zeros = { calls: 0, estimatedCalls: 0, inputTokens: 0, outputTokens: 0, cost: 0 };
      expect(await current().sumUsage({}, [])).toEqual([zeros]);
      await add(record("a", { time: DAY }));
      await add(record("b", { time: DAY - 1, cost: null, estimated: true }));
      await add(record("c", { time: 0 }));
      expect(await current().sumUsage({}, ["day"])).toEqual([
        {
          day: "1970-01-01",
          calls: 2,
          estimatedCalls: 1,
          inputTokens: 20,
          outputTokens: 10,
          cost: 0.5,
        },
        {
          day: "1970-01-02",
          calls: 1,
          estimatedCalls: 0,
          inputTokens: 10,
          outputTokens: 5,
          cost: 0.5,
        },
      ]);
    });
  });
}
