import { expect, it } from "vitest";
import { testAgent } from "../../src/testing/index.js";
import { replying } from "./support.js";

const settings = [{ key: "apiKey", type: "string", default: "in-the-settings" }];

it("shows neither settings nor the runtime's own parts when ctx is logged", async () => {
  const Agent = replying((ctx) => console.log(ctx));
  const agent = await testAgent(Agent, { config: { settings } });
  await agent.send("go");
  expect(JSON.stringify(agent.logs)).toContain("sendMessage");
  expect(JSON.stringify(agent.logs)).not.toMatch(/in-the-settings|AgentRuntime/);
  await agent.close();
});

it("keeps every member of ctx in a copy of it", async () => {
  const Agent = replying(async (ctx) => {
    const { state, settings, sendMessage } = { ...ctx };
    state.seen = true;
    await sendMessage(settings.apiKey);
  });
  const agent = await testAgent(Agent, { config: { settings } });
  await agent.send("go");
  expect(agent.state).toEqual({ seen: true });
  expect(agent.messages.at(-1).text).toBe("in-the-settings");
  await agent.close();
});
