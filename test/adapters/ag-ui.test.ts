import { HttpAgent } from "@ag-ui/client";
import { expect, it } from "vitest";
import { calling, start, toolThat } from "../models/fixtures.js";
import { onMessage } from "../support/server.js";
import { until } from "../support/wire.js";

const REPLYING = `
  class Basket extends DeltaState { static shared = ["items"]; defaults() { return { items: [], secret: "hidden" }; } }
  export default class extends BaseAgent {
    static State = Basket;
    async onMessage(ctx) {
      await ctx.reply({ tools: {
        add: ${toolThat("() => ctx.state.items.push('milk')")},
        pay: ${toolThat("() => 'paid'", "needsApproval: true")},
      } });
      await ctx.emit("done", 1);
    }
  }`;

function agentOn({ url }) {
  const agent = new HttpAgent({ url: `${url}/agents/agent/ag-ui`, threadId: "s" });
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  const say = (content, parameters?) => {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return agent.runAgent(parameters);
  };
  const resume = (status, payload?) =>
    agent.runAgent({ resume: [{ interruptId: agent.pendingInterrupts[0].id, status, payload }] });
  const shown = () =>
    agent.messages.map(
      ({ role, content, toolCalls }) =>
        `${role}: ${toolCalls?.map((call) => call.function.name).join() ?? content}`,
    );
  return { agent, events, say, resume, shown };
}

it("completes a conversation with reasoning, a tool call, and only the shared state", async () => {
  const { server, model } = await start(REPLYING);
  const { agent, events, say, shown } = agentOn(server);
  model.script({ reasoning: "Add it.", ...calling("add") }, "Added.", calling("add"), "Again.");
  await say("Milk");
  expect(shown()).toEqual([
    "user: Milk",
    "reasoning: Add it.",
    "assistant: add",
    "tool: 1",
    "assistant: Added.",
  ]);
  expect(events.at(-2)).toMatchObject({ type: "CUSTOM", name: "done", value: 1 });

  agent.setState({ items: ["forged"] });
  await say("More");
  expect(agent.state).toEqual({ items: ["milk", "milk"] });
  expect(JSON.stringify(events)).not.toContain("hidden");
});

it("pauses for a front-end tool and for an approval, and shows nothing twice", async () => {
  const { server, model } = await start(REPLYING);
  const { agent, events, say, resume, shown } = agentOn(server);
  model.script(calling("locate", "add"), calling("pay"), "Done.");
  const tools = [{ name: "locate", description: "Where?", parameters: { type: "object" } }];
  await say("Go", { tools, context: [{ description: "Page", value: "checkout" }] });
  const [toolCallId] = events.at(-1).outcome.pendingToolCallIds;
  agent.addMessage({ id: "result", role: "tool", toolCallId, content: "Bergen" });
  await agent.runAgent({ tools });
  expect(agent.pendingInterrupts).toMatchObject([{ reason: "tool_call" }]);
  await resume("resolved", { approved: true });

  expect(shown()).toEqual([
    "user: Go",
    "assistant: locate,add",
    "tool: 1",
    "tool: Bergen",
    "assistant: pay",
    "tool: paid",
    "assistant: Done.",
  ]);
  expect(agent.state).toEqual({ items: ["milk"] });
  expect(JSON.stringify(model.last.body)).toMatch(/checkout.*Bergen|Bergen.*checkout/);
});

it("takes answers to the agent's own questions, and stops a turn whose question is cancelled", async () => {
  const { server } = await start(
    onMessage(`
      const size = await ctx.ask("Which size?");
      await ctx.callClientTool("show", { size });
      await ctx.sendMessage(size);`),
  );
  const { agent, events, say, resume, shown } = agentOn(server);
  await say("Go");
  expect(agent.pendingInterrupts).toMatchObject([{ message: "Which size?" }]);
  await resume("resolved", "large");
  const [toolCallId] = events.at(-1).outcome.pendingToolCallIds;
  agent.addMessage({ id: "result", role: "tool", toolCallId, content: "ok" });
  await agent.runAgent();
  expect(shown()).toEqual(["user: Go", "assistant: show", "tool: ok", "assistant: large"]);

  await say("Again");
  await resume("cancelled");
  expect(events.at(-1).outcome).toEqual({ type: "cancelled" });
});

it("rejoins a turn that a restart cut, and takes back what the model said before", async () => {
  const { server, model } = await start(REPLYING);
  const { agent, events, say, shown } = agentOn(server);
  model.script({ text: "Stale", then: "hold" }, "Fresh");
  const said = say("Go");
  await until(() => events.some(({ type }) => type === "TEXT_MESSAGE_CONTENT"));
  await server.restart();
  await said;
  expect(events.at(-1)).toMatchObject({ type: "RUN_ERROR", code: "StreamInterrupted" });
  await agent.runAgent();
  expect(shown()).toEqual(["user: Go", "assistant: Fresh"]);
});

it("takes an inline file, and reports a failed turn", async () => {
  const { server } = await start(
    onMessage(`throw new RangeError(input.attachments[0].contentType);`),
  );
  const { events, say } = agentOn(server);
  await say([{ type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } }]);
  expect(events.at(-1)).toMatchObject({ code: "RangeError", message: "image/png" });
});
