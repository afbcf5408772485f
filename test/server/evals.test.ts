import { describe, expect, it, onTestFinished } from "vitest";
import { OperatorClient } from "../../src/operator/index.js";
import { modelServer } from "../support/model-server.js";
import { freePort } from "../support/ports.js";
import { agentFolder, onMessage, scratchFolder } from "../support/server.js";
import { startOnStore } from "../support/stores.js";
import { request } from "../support/wire.js";
import { serveWithUsers } from "./with-users.js";

const at = (time) => `2030-01-01T${time}:00.000Z`;
const valued = (value, interpretation) => ({ metrics: { score: { value, interpretation } } });
const score = (fields = {}) => ({
  evaluatorName: "tone",
  sessionId: "s",
  branchId: "main",
  turnIndex: 0,
  agentName: "a",
  result: valued(1, "Passing"),
  ...fields,
});
const status = (statusCode) => ({ statusCode });

async function withSession(...agents) {
  const clients = await serveWithUsers(...agents);
  await clients.user.createSession({ sessionId: "s" });
  return clients;
}

describe("scores", () => {
  it("come in pages", async () => {
    const { user, url, adminKey } = await withSession();
    for (let turnIndex = 0; turnIndex < 103; turnIndex++)
      await user.writeScore(score({ turnIndex }));
    expect(await user.getScores("tone")).toHaveLength(100);
    const headers = { authorization: `Bearer ${adminKey}` };
    for (const list of ["?", "/by-version?version=1&", "/by-branch?sessionId=s&"]) {
      const path = `/evals/scores${list}evaluatorName=tone&offset=100&limit=2`;
      const { body } = await request(url + path, "GET", undefined, headers);
      expect(body.map(({ turnIndex }) => turnIndex)).toEqual([100, 101]);
    }
  });

  it("come back as written, by evaluator, version, branch and period", async () => {
    const { user } = await withSession();
    const full = score({
      evaluatorName: "tone/α '",
      evaluatorVersion: "2",
      source: "Live",
      modelId: "m",
      turnUsage: { totalTokenCount: 3 },
      turnDuration: "00:00:01.500",
      judgeDuration: "PT2S",
      samplingRate: 0.5,
      policy: "MustAlwaysPass",
      createdAt: at("10:00"),
    });
    const { evaluatorName } = full;
    const late = await user.writeScore(full);
    const early = await user.writeScore(score({ evaluatorName, createdAt: at("09:00") }));
    expect(late).toEqual({ ...full, id: expect.any(String) });
    expect(await user.getScores(evaluatorName)).toEqual([early, late]);
    expect(await user.getScores(evaluatorName, at("09:00"), at("10:00"))).toEqual([early]);
    expect(await user.getScoresByVersion(evaluatorName, "2")).toEqual([late]);
    expect(await user.getScoresByBranch("s", "main")).toEqual([early, late]);
    const second = { offset: 1, limit: 1 };
    expect(await user.getScores(evaluatorName, undefined, undefined, second)).toEqual([late]);
    expect(await user.getScoresByBranch("s", "main", second)).toEqual([late]);
    expect(await user.getScoresByVersion(evaluatorName, "2", second)).toEqual([]);
  });

  it("belong to their session's user, and go with the session", async () => {
    const { operator, user, stranger } = await withSession();
    const written = await user.writeScore(score());
    expect(await operator.getScores("tone")).toEqual([written]);
    expect(await stranger.getScores("tone")).toEqual([]);
    expect(await stranger.getScoresByVersion("tone", "1")).toEqual([]);
    for (const attempt of [
      () => stranger.writeScore(score()),
      () => stranger.getScoresByBranch("s"),
      () => stranger.getBranchComparison("s", "main", "main", ["tone"]),
      () => user.writeScore(score({ branchId: "missing" })),
    ]) {
      await expect(attempt()).rejects.toMatchObject(status(404));
    }
    for (const attempt of [
      () => user.getEvaluatorSummary(),
      () => user.getRiskAutonomyDistribution(),
      () => user.getTrend("tone", at("00:00"), at("01:00")),
      () => user.getPassRate("tone"),
      () => user.getFailureRate("tone"),
      () => user.getAgentComparison("tone", ["a"]),
      () => user.getToolUsage(),
      () => user.getCost(),
    ]) {
      await expect(attempt()).rejects.toMatchObject(status(403));
    }

    await user.deleteSession("s");
    await stranger.createSession({ sessionId: "s" });
    expect(await stranger.getScoresByBranch("s")).toEqual([]);
    expect(await operator.getEvaluatorSummary()).toEqual([]);
  });

  it("are refused when they could not be summed", async () => {
    const { operator } = await withSession();
    for (const bad of [
      { judgeDuration: "soon" },
      { createdAt: "yesterday" },
      { result: valued(1e308) },
      { result: { diagnostics: ["x".repeat(70_000)] } },
    ]) {
      await expect(operator.writeScore(score(bad))).rejects.toMatchObject(status(400));
    }
    const trend = operator.getTrend("tone", at("00:00"), at("01:00"), "PT0S");
    await expect(trend).rejects.toMatchObject(status(400));
  });
});

describe("totals", () => {
  it("follow from the scores, by evaluator, time, agent and branch", async () => {
    const { operator } = await withSession(agentFolder(onMessage("")));
    await operator.createBranch("s", { agentId: "agent", branchId: "other" });
    await operator.setPrices({ "openai/judge": { input: 1, output: 2 } });
    const judgeUsage = { inputTokenCount: 1e6, outputTokenCount: 1e6 };
    for (const fields of [
      { createdAt: at("09:10"), result: valued(4, "Passing"), judgeDuration: "PT1S" },
      { createdAt: at("09:50"), result: valued(1, "Failing"), judgeDuration: "PT1M" },
      { createdAt: at("11:00"), result: valued(true), agentName: "b", branchId: "other" },
      { createdAt: at("11:30"), result: valued("fine"), judgeModelId: "openai/judge", judgeUsage },
    ]) {
      await operator.writeScore(score(fields));
    }

    expect(await operator.getEvaluatorSummary()).toEqual([
      {
        evaluatorName: "tone",
        totalCount: 4,
        averageScore: 2,
        passRate: 2 / 3,
        failureCount: 1,
        averageJudgeDuration: "PT30.5S",
        averageJudgeCostUsd: 3,
      },
    ]);
    expect(await operator.getCost()).toEqual({ agent: 0, judge: 3 });
    expect((await operator.getPassRate("tone", at("10:00"))).passRate).toBe(1);
    expect(await operator.getPassRate("a/b")).toEqual({ evaluatorName: "a/b", passRate: 0 });
    expect((await operator.getFailureRate("tone")).failureRate).toBe(1 / 3);

    const mixed = { average: 2.5, min: 1, max: 4, count: 3, passRate: 0.5 };
    const passing = { average: 1, min: 1, max: 1, count: 1, passRate: 1 };
    const none = { average: 0, min: 0, max: 0, count: 0, passRate: 0 };
    expect((await operator.getTrend("tone", at("09:00"), at("12:00"))).buckets).toEqual([
      { ...mixed, count: 2, start: at("09:00") },
      { ...passing, count: 2, start: at("11:00") },
    ]);
    const agents = await operator.getAgentComparison("tone", ["a", "b", "c"]);
    expect(agents).toEqual({ a: mixed, b: passing, c: none });
    expect(await operator.getBranchComparison("s", "main", "other", ["tone"])).toMatchObject({
      branch1Scores: { tone: mixed },
      branch2Scores: { tone: passing },
    });
  });

  it("pair each turn's latest risk with its autonomy", async () => {
    const { operator } = await withSession();
    for (const [evaluatorName, turnIndex, value, time] of [
      ["TurnRisk", 0, 7, "10:00"],
      ["TurnRisk", 0, 2, "09:00"],
      ["TurnAutonomy", 0, 5, "09:00"],
      ["TurnRisk", 1, 9, "09:00"],
    ]) {
      const fields = { evaluatorName, turnIndex, result: valued(value), createdAt: at(time) };
      await operator.writeScore(score(fields));
    }
    expect(await operator.getRiskAutonomyDistribution()).toMatchObject([
      { sessionId: "s", turnIndex: 0, riskScore: 7, autonomyScore: 5, createdAt: at("10:00") },
    ]);
  });

  it("count real tool calls, denials and model costs, once each across a restart", async () => {
    const model = await modelServer();
    const agent = agentFolder(
      onMessage(`const add = { inputSchema: { type: "object" }, execute: () => 1 };
        await ctx.reply({ tools: { add, pay: { ...add, needsApproval: true } } });`),
      { models: { llm: "openai/m" } },
    );
    const options = {
      data: scratchFolder(),
      port: await freePort(),
      agents: [agent],
      env: () => model.env,
    };
    let server = await startOnStore(options);
    onTestFinished(() => server.close());
    const client = new OperatorClient(server.url);
    await client.setPrices({ "openai/m": { input: 1e5, output: 2e5 } });
    await client.setBudgets({ perTurn: { tokens: 100_000 } });
    model.script({ calls: [{ name: "add" }, { name: "pay" }, { name: "pay" }] });

    const chat = client.chat.session({ agentId: "agent", sessionId: "s" });
    const conversation = await chat.watch();
    onTestFinished(() => conversation.close());
    const { runtimeRunId } = await chat.submitText("go");
    await expect.poll(() => conversation.requests).toHaveLength(2);
    const [first, second] = conversation.requests;
    await server.close();
    server = await startOnStore(options);
    await chat.respond(first, true);
    await chat.respond(second, false);
    await chat.waitForRun(runtimeRunId);

    expect(await client.getToolUsage()).toEqual({
      add: { totalCalls: 1, permissionDeniedCount: 0, permissionDeniedRate: 0 },
      pay: { totalCalls: 2, permissionDeniedCount: 1, permissionDeniedRate: 0.5 },
    });
    expect(await client.getToolUsage("2999-01-01")).toEqual({});
    await expect.poll(() => client.getCost()).toEqual({ agent: 4, judge: 0 });
    const usage = await client.getUsage({ groupBy: ["agentId", "model"] });
    expect(usage).toMatchObject([{ agentId: "agent", model: "openai/m", calls: 2, cost: 4 }]);
    expect(await client.listModelCalls({ limit: 1 })).toMatchObject([{ status: "completed" }]);
    expect(await client.getBudgets()).toEqual({ perTurn: { tokens: 100_000 } });
    expect(Object.keys(await client.getPrices())).toEqual(["openai/m"]);
  });
});
