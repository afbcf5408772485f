import assert from "node:assert/strict";
import { test } from "node:test";
import { BaseAgent } from "dormer";
import { testAgent } from "dormer/testing";

class Careful extends BaseAgent {
  async onMessage(ctx, { text }) {
    if (text === "stray") return void Promise.reject(new Error("stray"));
    const { approved } = await ctx.requestPermission({ name: "reply" });
    await ctx.sendMessage(String(approved));
  }
}

test("an agent resumes after a crash", async () => {
  const agent = await testAgent(Careful);
  await agent.send("hello");
  await agent.crash();
  assert.equal((await agent.approve()).text, "true");
  assert.equal((await agent.send("stray")).status, "failed");
});
