/** The part of the conformance suite about scores and tool calls. */
import { describe, expect, it } from "vitest";
import type { Store } from "../../src/store/store.js";
import { AWKWARD_NAMES, createSession, newForkWriter, newWriter, score } from "./fixtures.js";

export function describeEvals(current: () => Store) {
  async function add(scores) {
    for (const [id, fields] of Object.entries(scores)) {
      expect(await current().addScore(score(id, fields))).toBe(true);
    }
  }
  const idsOf = async (filter, offset = 0, limit = 99) =>
    (await current().listScores(filter, offset, limit)).map(({ id }) => id).join("");

  describe("evals", () => {
    it("lists scores oldest first, by page and by each filter", async () => {
      const store = current();
      await createSession(store, "a");
      await createSession(store, "b", { userId: "other" });
      await newForkWriter(store, "a", "f");
      await add({
        w: { time: 3, evaluatorName: "length" },
        x: { time: 1, evaluatorVersion: "2" },
        y: { time: 2, sessionId: "b" },
        z: { time: 2, branchId: "f" },
      });
      expect([await idsOf({}), await idsOf({}, 1, 2)]).toEqual(["xyzw", "yz"]);
      expect(await idsOf({ from: 2, to: 3 })).toBe("yz");
      expect(await idsOf({ evaluatorName: "tone", evaluatorVersion: "1" })).toBe("yz");
      expect(await idsOf({ sessionId: "a", branchId: "main" })).toBe("xw");
      expect(await idsOf({ userId: "other" })).toBe("y");
    });

    it("keeps scores and tool calls no longer than their branch", async () => {
      const store = current();
      await createSession(store, "a");
      const { key, write } = await newForkWriter(store, "a", "f");
      await write([], { toolCalls: [{ name: "search", time: 0, denied: false }] });
      await add({ x: { branchId: "f" }, y: {} });
      await store.deleteBranches([key]);
      const late = [score("late", { branchId: "f" }), score("z")];
      expect(await Promise.all(late.map((row) => store.addScore(row)))).toEqual([false, true]);
      expect(await idsOf({})).toBe("yz");
      expect(await store.sumToolCalls({})).toEqual([]);
    });

    it("totals the figures that scores have, and gives 0 for one that none has", async () => {
      await createSession(current(), "a");
      await add({
        w: { value: 1, passed: true, judgeMs: 10, judgeCost: 0.5 },
        x: { value: 4, passed: false, judgeMs: 30, judgeCost: 0.25 },
        y: { passed: true },
        z: { evaluatorName: "Unjudged" },
      });
      const none = { average: 0, min: 0, max: 0, passed: 0, failed: 0 };
      const values = { average: 2.5, min: 1, max: 4, passed: 2, failed: 1 };
      const free = { averageJudgeMs: 0, averageJudgeCost: 0, judgeCost: 0 };
      const judged = { averageJudgeMs: 20, averageJudgeCost: 0.375, judgeCost: 0.75 };
      expect(await current().sumScores({}, "evaluatorName")).toEqual([
        { key: "Unjudged", count: 1, ...none, ...free },
        { key: "tone", count: 3, ...values, ...judged },
      ]);
    });

    it("groups scores by bucket of time, and by any name", async () => {
      const store = current();
      await createSession(store, "a");
      for (const [n, agentName] of AWKWARD_NAMES.entries()) {
        await add({ [n]: { agentName, time: 100 + n } });
      }
      expect(await store.sumScores({ from: 101 }, { bucketMs: 4 })).toMatchObject([
        { key: 0, count: 4 },
        { key: 1, count: 4 },
        { key: 2, count: 2 },
      ]);
      const names = (await store.sumScores({}, "agentName")).map(({ key }) => key);
      expect(names.sort()).toEqual(AWKWARD_NAMES.toSorted());
    });

    it("pairs each turn's latest risk with its latest autonomy", async () => {
      await createSession(current(), "a");
      await add({
        new: { evaluatorName: "TurnRisk", time: 2, value: 7, createdAt: "then" },
        old: { evaluatorName: "risk", time: 1, value: 1 },
        empty: { evaluatorName: "risk", time: 3 },
        paired: { evaluatorName: "Autonomy level", time: 1, value: 5 },
        alone: { evaluatorName: "risk", time: 1, value: 9, turnIndex: 1 },
      });
      const turn = { sessionId: "a", branchId: "main", turnIndex: 0, agentName: "agent" };
      expect(await current().listRiskAndAutonomy({})).toEqual([
        { ...turn, riskScore: 7, autonomyScore: 5, createdAt: "then" },
      ]);
      expect(await current().listRiskAndAutonomy({ from: 2 })).toEqual([]);
    });

    it("counts tool calls by name within a period, and none of a refused append", async () => {
      const store = current();
      const { write, next } = await newWriter(store, "a");
      const call = (name, time, denied = false) => ({ name, time, denied });
      await write([], {
        toolCalls: [call("b\0", 1), call("b\0", 1, true), call("a", 1), call("a", 2)],
      });
      await store.claim("a", "main");
      await store.commit([next([], { toolCalls: [call("a", 1)] })]);
      expect(await store.sumToolCalls({ to: 2 })).toEqual([
        { name: "a", calls: 1, denied: 0 },
        { name: "b\0", calls: 2, denied: 1 },
      ]);
    });
  });
}
