import { describe, expect, it } from "vitest";
import { periodStart } from "../../src/engine/models/budgets.js";
import { serveSecured } from "../access/support.js";
import { modelServer } from "../support/model-server.js";
import { agentFolder, onMessage } from "../support/server.js";
import { ofType, request, until } from "../support/wire.js";
import { MODELS, calling, evaluating, replying, start, toolThat } from "./fixtures.js";

const PRICES = { [MODELS.anthropic]: { input: 2, output: 10, cachedInput: 1 } };
const PING = `tools: { ping: ${toolThat("() => 1")} }`;

describe("usage", () => {
  it("has a record for each call, priced where there is a price, and a total for the turn", async () => {
    const { server, model, chat, open, api, ended } = await start(
      onMessage(`await ctx.reply(); await ctx.models.chat.infer({ prompt: "Hi" });`),
    );
    await api("/prices", "PUT", PRICES);
    await server.restart();
    model.script({ text: "Hello.", usage: { input: 1000, cached: 400, output: 100 } });
    const { runId, events } = await chat.turn();
    expect(ofType(events, "MESSAGE_TURN_FINISHED")[0].usage).toEqual({
      inputTokenCount: 1010,
      outputTokenCount: 105,
      totalTokenCount: 1115,
    });
    const origin = { agentId: "agent", sessionId: "s", branchId: "main", runId };
    expect(await ended(2)).toMatchObject([
      { ...origin, model: MODELS.anthropic, inputTokens: 1000, outputTokens: 100, cost: 0.0026 },
      { ...origin, model: MODELS.chat, status: "completed", estimated: false, cost: null },
    ]);

    await open("other").turn();
    await ended(4);
    await api("/sessions/s", "DELETE");
    expect(await api("/usage?groupBy=sessionId")).toMatchObject([
      { sessionId: "other", calls: 2, inputTokens: 20 },
      { sessionId: "s", calls: 2, inputTokens: 1010, cost: 0.0026 },
    ]);
    expect(await api(`/usage?model=${MODELS.chat}`)).toMatchObject([
      { calls: 2, outputTokens: 10 },
    ]);
  });

  it("is estimated when the provider reports none", async () => {
    const { model, chat, ended, api } = await start(replying(`model: "local"`));
    model.script({ text: "word ".repeat(30), usage: null });
    await chat.turn("word ".repeat(60));
    const [{ status, estimated, inputTokens, outputTokens }] = await ended(1);
    expect([status, estimated]).toEqual(["completed", true]);
    expect(inputTokens).toBeGreaterThan(60);
    expect(outputTokens).toBeGreaterThan(30);
    expect(await api("/usage")).toMatchObject([{ calls: 1, estimatedCalls: 1 }]);
  });

  it("is folded into the handler's result as _modelCalls", async () => {
    const { chat, printed } = await start(`
      export default class {
        @OnStart() watch() {
          const handle = globalThis.__handlers.user_message;
          globalThis.__handlers.user_message = async (...args) =>
            console.log(JSON.stringify(await handle(...args)));
        }
        @OnEvent("user_message") async answer(event, ctx) {
          await ctx.reply();
          for await (const chunk of ctx.models.chat.stream({ prompt: "Hi" }));
          return { done: true };
        }
      }`);
    await chat.turn();
    const usage = { inputTokens: 10, outputTokens: 5, totalTokens: 15 };
    expect(JSON.parse(printed()[0])).toEqual({
      done: true,
      _modelCalls: ["anthropic", "chat"].map((alias) => ({ alias, model: MODELS[alias], usage })),
    });
  });

  it("and budgets are each user's own", async () => {
    const model = await modelServer();
    const agents = [agentFolder(replying(), { models: MODELS })];
    const { operator, user } = await serveSecured({ agents, env: () => model.env });
    const [first, second] = [await user("first"), await user("second")];
    await operator.call("PUT", "/budgets", { perUser: { tokens: 1000 } });
    model.script({ text: "At length.", usage: { output: 990 } });
    await first.turn("go", "a");
    expect((await first.turn("go", "b")).at(-1).errorType).toBe("BudgetExceededError");
    expect((await second.turn("go", "c")).at(-1).errorType).toBeUndefined();

    const seenBy = async (caller, route) =>
      (await caller.call("GET", route)).body.map(({ userId }) => userId);
    expect(await seenBy(operator, "/usage?groupBy=userId")).toEqual(["first", "second"]);
    expect(await seenBy(second, "/usage?groupBy=userId")).toEqual(["second"]);
    expect(await seenBy(second, "/usage/calls?userId=first")).toEqual(["second"]);
    expect((await first.call("PUT", "/budgets", {})).status).toBe(403);
  });

  it("refuses settings and queries that make no sense", async () => {
    const { server } = await start(replying());
    for (const [route, method, body] of [
      ["/prices", "PUT", { "openai/gpt-4o": { input: -1, output: 1 } }],
      ["/budgets", "PUT", { perUser: { dollars: 5 } }],
      ["/usage?groupBy=colour", "GET"],
    ]) {
      expect((await request(server.url + route, method, body)).status).toBe(400);
    }
  });
});

describe("a budget", () => {
  it("for a turn ends a loop, and starts afresh with the next turn", async () => {
    const { model, chat, api } = await start(replying(PING));
    await api("/budgets", "PUT", { perTurn: { tokens: 2000 } });
    model.otherwise = () => ({ ...calling("ping"), usage: { input: 100, output: 550 } });
    const { outcome } = await chat.attempt("go");
    expect(outcome).toMatch(/^BudgetExceededError: .*this turn's budget of 2000 tokens/);
    expect(model.requests).toHaveLength(3);
    expect(model.last.body.max_tokens).toBeLessThan(2000 - 2 * 650);
    model.script("Fine.");
    await chat.turn();
  });

  it("for a user is not overspent by sessions in parallel, and frees what they did not use", async () => {
    const { model, open, api, ended } = await start(replying("maxOutputTokens: 1000"));
    await api("/prices", "PUT", PRICES);
    await api("/budgets", "PUT", { perUser: { cost: 0.035 } });
    model.otherwise = () => ({ text: "Hello.", then: "hold" });
    const outcomes = [];
    const turns = Array.from({ length: 10 }, async (_, index) => {
      outcomes.push((await open(`s${index}`).attempt("go")).outcome);
    });
    await until(() => outcomes.length + model.requests.length === 10);
    expect(outcomes).toEqual(Array(6).fill(expect.stringContaining("budget of $0.035 a day")));
    const promised = model.requests.reduce((sum, { body }) => sum + body.max_tokens, 0);
    expect(promised * 10e-6).toBeLessThan(0.035);

    for (const held of model.requests) held.release();
    await Promise.all(turns);
    await ended(4);
    model.script("There is room again.");
    await open("later").turn();
    expect(model.last.body.max_tokens).toBe(1000);
  });

  it("for one user replaces the general one, and one in dollars needs a price", async () => {
    const { model, chat, api, ended } = await start(replying());
    await api("/budgets", "PUT", { perTurn: {} });
    await chat.turn();
    expect(model.last.body.max_tokens).toBeGreaterThan(4096);
    const [{ userId }] = await ended(1);
    await api("/budgets", "PUT", { perUser: { cost: 5 } });
    expect((await chat.attempt("go")).outcome).toContain("has no price. Set one at PUT /prices");
    await api("/budgets", "PUT", { perUser: { tokens: 0 }, users: { [userId]: { tokens: 9000 } } });
    await chat.turn();
    expect(model.last.body.max_tokens).toBe(4096);
  });

  it("counts the thinking that Anthropic adds to a reply's length", async () => {
    const providerOptions = `{ anthropic: { thinking: { type: "enabled", budgetTokens: 2000 } } }`;
    const { model, chat, api } = await start(
      evaluating(
        `ctx.models.anthropic.infer({ prompt: "Hi", providerOptions: ${providerOptions} })`,
      ),
    );
    await api("/budgets", "PUT", { perTurn: { tokens: 3000 } });
    await chat.turn();
    expect(model.last.body.max_tokens).toBeGreaterThan(2000);
    expect(model.last.body.max_tokens).toBeLessThan(3000);
  });

  it("counts a file that is given as text by its length", async () => {
    const data = `{ type: "text", text: "word ".repeat(20_000) }`;
    const content = `[{ type: "file", mediaType: "text/plain", data: ${data} }]`;
    const { chat, api } = await start(
      evaluating(
        `ctx.models.anthropic.infer({ messages: [{ role: "user", content: ${content} }] })`,
      ),
    );
    await api("/budgets", "PUT", { perTurn: { tokens: 3000 } });
    expect((await chat.turn()).emitted[0]).toContain("could pass this turn's budget");
  });

  it("makes room for a level of reasoning, which Anthropic may add to a reply's length", async () => {
    const { model, chat, api } = await start(
      evaluating(`ctx.models.anthropic.infer({ prompt: "Hi", reasoning: "high" })`),
    );
    await api("/budgets", "PUT", { perTurn: { tokens: 3000 } });
    expect((await chat.turn()).emitted[0]).toContain("could pass this turn's budget");
    await api("/budgets", "PUT", { perTurn: { tokens: 70_000 } });
    await chat.turn();
    expect(model.last.body.thinking).toBeDefined();
    expect(model.last.body.max_tokens).toBeLessThan(70_000);
  });

  it.each([
    ["day", "2030-03-15"],
    ["month", "2030-03-01"],
    ["total", "1970-01-01"],
  ])("for a %s counts from %s, in UTC", (period, first) => {
    expect(periodStart({ period }, Date.parse("2030-03-15T23:59Z"))).toBe(Date.parse(first));
  });
});
