import { describe, expect, it } from "vitest";
import { z } from "zod";
import { tool } from "../../src/sdk/index.js";
import { ModelScriptError, testAgent } from "../../src/testing/index.js";
import { historyProblem } from "../../src/testing/models/prompt.js";
import { replying, start } from "./support.js";

const tools = {
  add: tool({
    inputSchema: z.object({ n: z.number() }),
    execute: ({ n }, ctx) => (ctx.state.sum = (ctx.state.sum ?? 0) + n),
  }),
  pay: tool({
    inputSchema: z.object({}),
    needsApproval: true,
    execute: (_, ctx) => (ctx.state.paid = (ctx.state.paid ?? 0) + 1),
  }),
  view: tool({ inputSchema: z.object({}) }),
};
const Assistant = replying(async (ctx) => void (await ctx.reply({ system: "Be brief.", tools })));
const call = (name, args = {}) => ({ name, arguments: args });
const scripted = (Agent, llm) => start(Agent, { models: { llm } });

describe("a scripted model", () => {
  it("drives the tool loop with no config, and records what it was sent", async () => {
    const agent = await scripted(Assistant, [
      { reasoning: "Hmm.", toolCalls: [call("add", { n: 2 })] },
      { text: ["It is ", "2."], usage: { inputTokens: 7, outputTokens: 3 } },
    ]);
    expect((await agent.send("Add 2")).text).toBe("It is 2.");
    expect(agent.messages[1].contents[0]).toMatchObject({ $type: "reasoning", text: "Hmm." });
    expect(agent.modelCalls).toMatchObject([
      { alias: "llm", system: "Be brief.", text: "Add 2", toolResults: [] },
      { toolResults: [{ name: "add", result: 2 }] },
    ]);
  });

  it("gives objects and embeddings, to aliases that share a declared model", async () => {
    const Agent = replying(async ({ models }) => {
      const schema = z.object({ ok: z.boolean() });
      const { object } = await models.llm.infer({ prompt: "?", schema });
      return JSON.stringify([object, await models.vectors.embed(["a", "bc"])]);
    });
    const agent = await start(Agent, {
      config: { models: { llm: "openai/same", vectors: "openai/same" } },
      models: {
        llm: [{ object: { ok: true } }],
        vectors: ({ values }) => ({ embeddings: values.map(({ length }) => [length]) }),
      },
    });
    expect((await agent.send("go")).text).toBe('[{"ok":true},[[1],[2]]]');
  });

  it("moves the clock through the pauses between retries, and takes back cut text", async () => {
    const agent = await scripted(Assistant, [
      { error: { status: 429, retryAfterMs: 30_000 } },
      { text: "Wro", cut: true },
      { error: { status: 503 } },
      "Right.",
    ]);
    const before = agent.now;
    expect(await agent.send("go")).toMatchObject({ status: "completed", text: "Right." });
    expect(agent.now - before).toBeGreaterThanOrEqual(30_000);
    expect(agent.events.map(({ type }) => type)).toContain("MODEL_CALL_RETRY");
  });

  it("moves the clock through the pauses of calls in parallel", async () => {
    const Agent = replying(async ({ models }) => {
      const outputs = await Promise.all(["a", "b"].map((prompt) => models.llm.infer({ prompt })));
      return outputs.map(({ text }) => text).join();
    });
    const busy = (retryAfterMs) => ({ error: { status: 429, retryAfterMs } });
    const agent = await scripted(Agent, [busy(9000), busy(2000), "sooner", "later"]);
    expect((await agent.send("go")).text).toBe("later,sooner");
  });

  it("fails the turn, and not the test, on a scripted error", async () => {
    const agent = await scripted(Assistant, [{ error: { status: 401 } }]);
    expect((await agent.send("go")).error.type).toBe("ModelError");
  });

  it("waits for the test's clock through a long delay, and can be stopped in it", async () => {
    const agent = await scripted(Assistant, [{ text: ["a", "b"], delayMs: 5000 }]);
    expect(await agent.send("go")).toMatchObject({ status: "waiting", text: "" });
    await agent.advance("5s");
    expect(await agent.stop()).toMatchObject({ status: "cancelled", text: "a" });
  });
});

describe("a scripted model fails the test, even if the agent catches the error", () => {
  const asking = (input) => replying((ctx) => ctx.models.llm.infer(input).then(String, String));
  const unanswered = [
    { role: "user", content: "hi" },
    {
      role: "assistant",
      content: [{ type: "tool-call", toolCallId: "c1", toolName: "add", input: {} }],
    },
    { role: "user", content: "well?" },
  ];

  it.each([
    ["past its script's end", { prompt: "hi" }, [], /no reply in its script for call 1, on "hi"/],
    ["on a tool not offered", { prompt: "hi" }, [{ toolCalls: [call("x")] }], /"x".*offer: none/],
    ["on a refusable history", { messages: unanswered }, ["ok"], /"c1" is not followed by/],
    ["when its function throws", { prompt: "hi" }, () => JSON.parse("{"), /script that threw/],
  ])("%s", async (_, input, script, message) => {
    const sending = (await scripted(asking(input), script)).send("go");
    await expect(sending).rejects.toThrow(ModelScriptError);
    await expect(sending).rejects.toThrow(message);
  });

  it("when a declared model has no script", async () => {
    const agent = await start(Assistant, { config: { models: { llm: "openai/any" } } });
    await expect(agent.send("go")).rejects.toThrow('"llm" has no script');
  });

  it("on each thing that a strict provider refuses", () => {
    const says = (role, text = "x") => ({ role, content: [{ type: "text", text }] });
    const user = says("user");
    const asks = { role: "assistant", content: [{ type: "tool-call", toolCallId: "c" }] };
    const result = { role: "tool", content: [{ type: "tool-result", toolCallId: "c" }] };
    expect(historyProblem([user, asks, result])).toBeUndefined();
    expect(historyProblem([says("assistant"), user])).toMatch("does not start");
    expect(historyProblem([user, says("assistant")])).toMatch("ends with");
    expect(historyProblem([says("user", " ")])).toMatch("blank");
    expect(historyProblem([{ role: "user", content: [] }])).toMatch("empty");
    expect(historyProblem([user, { role: "system", content: "x" }, user])).toMatch("the start");
    expect(historyProblem([user, result])).toMatch("not an open tool call");
    expect(historyProblem([user, asks, result, asks, result])).toMatch("reuses");
  });
});

describe("a crash at any commit changes nothing", () => {
  async function expectIdentical(Agent, llm, crashAtEveryCommit) {
    const options = { models: { llm }, tools: { view: () => "a page" }, crashAtEveryCommit };
    const { crashes, identical, agent } = await testAgent(Agent, options);
    expect(crashes).toBeGreaterThan(5);
    expect(identical).toBe(crashes);
    return agent;
  }

  it("for a reply with tools, an approval, a denial and retries", async () => {
    const script = [
      { error: { status: 429 } },
      { text: ["Wro", "ng"], cut: true, delayMs: 20 },
      { reasoning: "Hm.", text: ["One ", "moment."], delayMs: 20, toolCalls: [call("view")] },
      { toolCalls: [call("add", { n: 2 }), call("pay")] },
      "Paid.",
      { toolCalls: [call("pay")] },
      "Not paid.",
    ];
    const agent = await expectIdentical(Assistant, script, async (agent) => {
      await agent.send("one");
      expect((await agent.approve()).text).toBe("One moment.\nPaid.");
      await agent.send("two");
      await agent.deny();
      expect(agent.modelCalls).toHaveLength(script.length);
    });
    expect(agent.state).toEqual({ sum: 2, paid: 1 });
  });

  it("for guidance that comes while a reply waits", async () => {
    const script = [{ toolCalls: [call("pay")] }, "Oui."];
    const agent = await expectIdentical(Assistant, script, async (agent) => {
      await agent.send("Pay");
      await agent.sendEvent("steer", { text: "In French" });
      expect((await agent.approve()).text).toBe("Oui.");
    });
    expect(agent.modelCalls.map(({ text }) => text)).toEqual(["Pay", "In French"]);
  });

  it("for calls that have the same prompt", async () => {
    const Agent = replying(async ({ models }) => {
      const ask = async () => (await models.llm.infer({ prompt: "Pick" })).text;
      return (await ask()) + (await ask());
    });
    const agent = await expectIdentical(Agent, ["a", "b", "c", "d"], async (agent) => {
      await agent.send("one");
      await agent.send("two");
    });
    expect(agent.messages.map(({ text }) => text)).toEqual(["one", "ab", "two", "cd"]);
  });
});
