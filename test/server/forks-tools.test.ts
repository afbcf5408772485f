import { expect, it } from "vitest";
import { z } from "zod";
import { tool } from "../../src/sdk/index.js";
import { replying, start } from "../testing/support.js";

const add = tool({
  inputSchema: z.object({}),
  execute(_, ctx) {
    (ctx.state.cart ??= []).push({ item: "tea" });
    return ctx.state.cart;
  },
});
const Assistant = replying(async (ctx) => void (await ctx.reply({ tools: { add } })));
const llm = ({ text, toolResults }) =>
  text === "add" && toolResults.length === 0
    ? { text: "Adding.", toolCalls: [{ name: "add" }] }
    : "Done.";

it("forks at a tool call as it was before the tool ran, and at its result as it was after", async () => {
  const agent = await start(Assistant, { models: { llm } });
  await agent.send("add");
  const [, call, result] = agent.messages;
  const resultsSent = () =>
    agent.modelCalls
      .at(-1)
      .messages.flatMap(({ role, content }) => (role === "tool" ? content : []));

  const before = await agent.fork(call.id);
  await before.send("next");
  expect(before.state).toEqual({});
  expect(JSON.stringify(resultsSent())).toContain("cancelled");

  const after = await agent.fork(result.id);
  await after.send("next");
  expect(after.state).toEqual({ cart: [{ item: "tea" }] });
  expect(resultsSent()).toMatchObject([{ output: { value: [{ item: "tea" }] } }]);

  const again = await agent.regenerate(agent.messages.at(-1).id);
  expect([again.messages.length, again.state]).toEqual([4, agent.state]);
});

it("gives a model a part of the state as a plain value", async () => {
  const Agent = replying(async (ctx, { text }) => {
    ctx.state.messages = [{ role: "user", content: [{ type: "text", text }] }];
    return (await ctx.models.llm.infer({ messages: ctx.state.messages })).text;
  });
  const agent = await start(Agent, { models: { llm: ({ text }) => `Heard ${text}` } });
  expect((await agent.send("this")).text).toBe("Heard this");
});
