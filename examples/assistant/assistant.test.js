// Run it with: node --test examples/assistant/assistant.test.js
import assert from "node:assert/strict";
import { test } from "node:test";
import { testAgent } from "dormer/testing";

const folder = new URL(".", import.meta.url);
const call = (name, args = {}) => ({ toolCalls: [{ name, arguments: args }] });

test("it recalls a fact in another conversation, and asks before it forgets", async (t) => {
  const llm = [
    call("remember", { fact: "Likes tea" }),
    "Noted.",
    call("recall"),
    call("forget", { id: 1 }),
    "Forgotten.",
  ];
  const agent = await testAgent(folder, { models: { llm } });
  t.after(() => agent.close());
  assert.equal((await agent.send("I like tea.")).text, "Noted.");

  const later = await agent.session();
  assert.equal((await later.send("Forget what I drink.")).status, "waiting");
  assert.deepEqual(later.modelCalls.at(-1).toolResults[0].result, [{ id: 1, fact: "Likes tea" }]);
  await later.crash();
  assert.equal((await later.approve()).text, "Forgotten.");
  assert.deepEqual(await later.query("memory", "SELECT * FROM facts"), []);
});

test("it reads the time from the user's client", async (t) => {
  const llm = ({ toolResults: [time] }) => (time ? `It is ${time.result}.` : call("local_time"));
  const agent = await testAgent(folder, { models: { llm }, tools: { local_time: () => "09:30" } });
  t.after(() => agent.close());
  assert.equal((await agent.send("What time is it?")).text, "It is 09:30.");
});
