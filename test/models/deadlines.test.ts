import { expect, it } from "vitest";
import { replying, start } from "../testing/support.js";

const inClient = { inputSchema: { type: "object" } };
const guarded = { ...inClient, needsApproval: true, execute: () => expect.unreachable() };
const Assistant = replying((ctx) => ctx.reply({ tools: { inClient, guarded } }).then(() => {}));

it("a client tool that never answers fails at its deadline, and is not run again", async () => {
  let runs = 0;
  const tools = { inClient: () => new Promise(() => runs++) };
  const llm = [{ toolCalls: [{ name: "inClient" }] }, "It is not there.", "Hello."];
  const agent = await start(Assistant, { tools, models: { llm } });
  expect((await agent.send("go")).status).toBe("waiting");
  await agent.crash();
  await agent.advance("30s");
  expect(agent.lastTurn).toMatchObject({ status: "completed", text: "It is not there." });
  expect(agent.modelCalls[1].toolResults[0].result).toContain("in time");
  await agent.send("again");
  expect(runs).toBe(1);
});

it("an approval that nobody gives in a week is a denial", async () => {
  const llm = [{ toolCalls: [{ name: "guarded" }] }, "Never mind."];
  const agent = await start(Assistant, { models: { llm } });
  await agent.send("go");
  await agent.advance("7d");
  expect(agent.lastTurn).toMatchObject({ status: "completed", text: "Never mind." });
  expect(agent.modelCalls[1].toolResults[0].result).toContain("did not allow");
});
