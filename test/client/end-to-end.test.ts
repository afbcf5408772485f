import { describe, expect, it, onTestFinished } from "vitest";
import { AgentClient, Conversation } from "../../src/client/index.js";
import { OperatorClient } from "../../src/operator/index.js";
import { agentFolder, serve } from "../support/server.js";
import { textsOf } from "./fixtures.js";
import { counting, IDS, pageOf, realServer } from "./real-server.js";
import { httpApi, lowLevel, quickStart } from "./samples.js";

const ECHO = counting(`await ctx.sendMessage("re " + input.text);`);

it("runs HPD's samples", async () => {
  const source = counting(`
    const { activeView } = await ctx.callClientTool("get_active_view");
    await ctx.sendMessage("You see " + activeView);`);
  const { url } = await serve(agentFolder(source, { id: "assistant" }));
  const conversation = new Conversation();
  const first = await quickStart(url, (event) => conversation.apply(event));
  onTestFinished(() => first.stop());
  await expect.poll(() => textsOf(conversation)).toEqual(["Hello", "You see chat"]);

  let written = "";
  const second = await lowLevel(url, (text) => (written += text));
  onTestFinished(() => second.stop());
  await expect.poll(() => written).toBe("You see get_active_view");

  await second.updateSession("session-1", { metadata: { projectId: "p1" } });
  expect((await httpApi(url, "websocket"))[0]).toMatchObject({ sessionId: "session-1" });
});

it("reads and changes each resource, and waits for a run with no stream open", async () => {
  const source = counting(`await ctx.requestReview({ role: "staff", name: "refund" });`);
  const { url } = await serve(agentFolder(source));
  const client = new AgentClient(url);
  const search = { metadata: { topic: "tea" } };
  const choice = { agentId: "agent", session: { search, create: search } };
  const chat = await client.chat.open(choice);
  const { sessionId } = chat;
  expect((await client.chat.open(choice)).sessionId).toBe(sessionId);
  expect(await chat.getState()).toEqual({ state: { count: 0 }, sequenceNumber: 0 });

  const { runtimeRunId } = await chat.sendText("Hi");
  expect(await chat.waitForRun(runtimeRunId)).toMatchObject({ runtimeRunId, cancelled: false });
  expect(await chat.getRuns()).toEqual([await chat.getRun(runtimeRunId)]);
  expect(await chat.getActiveRun()).toBeNull();
  expect(await client.getBranchMessages(sessionId, "main")).toMatchObject([{ text: "Hi" }]);
  expect(await client.listBranches(sessionId)).toEqual([await client.getBranch(sessionId, "main")]);
  expect(await client.listSessions({ limit: 5 })).toEqual([await chat.refreshSession()]);
  const { config, ...summary } = await client.getAgent("agent");
  expect(config).toEqual({});
  expect(await client.listAgents()).toEqual([summary]);

  const staff = new OperatorClient(url);
  const [{ requestId }] = await staff.listRequests({ role: "staff" });
  expect(await staff.decideReview(requestId, { approved: true })).toMatchObject({
    accepted: true,
  });
  await client.deleteSession(sessionId);
  expect(await chat.refreshSession()).toBeNull();
});

describe.each(["sse", "websocket"])("over %s", (transport) => {
  it("answers each kind of question from a handler", async () => {
    const source = counting(`
      const colour = await ctx.ask("Which colour?");
      const { reason } = await ctx.requestPermission({ name: "paint" });
      const more = await ctx.requestContinuation({ currentIteration: 1, maxIterations: 1 });
      await ctx.sendMessage([colour, reason, more.approved].join());`);
    const { client, chat, conversation, say } = await (
      await realServer(transport, source)
    ).openTab();
    const denial = { approved: false, reason: "wet" };
    client.on("CLARIFICATION_REQUEST", (request) => chat.respond(request, "blue"));
    client.on("PERMISSION_REQUEST", (request) => chat.respond(request, denial));
    client.on("CONTINUATION_REQUEST", (request) => chat.respond(request, true));
    await say("Paint");
    expect(textsOf(conversation)).toEqual(["Paint", "blue,wet,true"]);
  });

  it("waits for the run that heard an event, live and after a reload", async () => {
    const source = counting(`
      const hint = new Promise((resolve) => this.on("steer", (_ctx, data) => resolve(data)));
      await ctx.emit("ready");
      await ctx.emit("steered", await hint);`);
    const { openTab } = await realServer(transport, source);
    const { client, chat, heard } = await openTab();
    const ready = new Promise((resolve) => client.on("ready", resolve));
    const { runtimeRunId } = await chat.submitText("Go");
    await ready;
    const steer = await chat.sendEvent("steer", { to: "left" });

    const ended = await chat.waitForRun(steer.runtimeRunId);
    expect(ended.runtimeRunId).toBe(runtimeRunId);
    expect(heard.events.find(({ type }) => type === "steered").payload).toEqual({ to: "left" });
    const { sequenceNumber, eventId, ...withoutPosition } = ended;
    expect(await (await openTab()).chat.waitForRun(steer.runtimeRunId)).toEqual(withoutPosition);
  });

  it("stops a turn straight after sending it", async () => {
    const { openTab } = await realServer(transport, counting("await sleep(60_000);"));
    const { chat, say } = await openTab();
    const [ended] = await Promise.all([say("Go"), chat.cancelActiveTurn()]);
    expect(ended.cancelled).toBe(true);
  });

  it("pages back to the same page that a whole load gives", async () => {
    const { openTab } = await realServer(transport, ECHO);
    const whole = await openTab();
    for (const text of "abcdef") await whole.say(text);
    const { conversation } = await openTab({}, { limit: 20 });
    expect(textsOf(conversation)).toEqual(["f", "re f"]);

    while (conversation.hasEarlier) await conversation.loadEarlier();
    expect(pageOf(conversation)).toEqual(pageOf(whole.conversation));
  });

  it("gives the server's reason for a refused connection or input", async () => {
    const { client, chat, say } = await (await realServer(transport, ECHO)).openTab();
    await expect(client.start({ ...IDS, agentId: "nobody" })).rejects.toThrow('"nobody"');
    await expect(chat.submitText("")).rejects.toThrow("must not be empty");
    await expect(chat.submitText("x".repeat(20e6))).rejects.toMatchObject({ statusCode: 413 });
    expect(await say("Still there?")).toMatchObject({ cancelled: false });
  });

  it("reports a deleted session, and does not bring it back", async () => {
    const { client, conversation, heard } = await (await realServer(transport, ECHO)).openTab();
    await client.deleteSession(IDS.sessionId);
    await expect.poll(() => heard.errors).toMatchObject([{ code: "NOT_FOUND" }]);
    expect(conversation.connection).toBe("disconnected");
    expect(await client.getSession(IDS.sessionId)).toBeNull();
  });
});
