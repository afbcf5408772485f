import { describe, expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { deferred, textsOf } from "./fixtures.js";
import { IDS, counting, pageOf, realServer } from "./real-server.js";

const { agentId, sessionId } = IDS;

const AGENT = counting(`
  let extra = "";
  if (input.text === "tool") extra = await ctx.callClientTool("where");
  if (input.text === "ask") extra = await ctx.ask("Which?");
  await ctx.sendMessage(input.text + ctx.state.count + extra);`);

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);

describe.each(["sse", "websocket"])("over %s", (transport) => {
  it("moves a watched conversation to an edit in one step, and back", async () => {
    const { openTab } = await realServer(transport, AGENT);
    const { client, chat, conversation, heard, say } = await openTab();
    for (const text of ["a", "b", "c"]) await say(text);
    const original = pageOf(conversation);
    const shown = [];
    conversation.subscribe(() => shown.push([conversation.branchId, textsOf(conversation)]));

    const fork = await chat.edit(conversation.messages[2].id, "B");
    await chat.waitForRun(fork.runtimeRunId);
    expect([chat.branchId, conversation.branchId]).toEqual([fork.id, fork.id]);
    expect(textsOf(conversation)).toEqual(["a", "a1", "B", "B2"]);
    expect(conversation).toMatchObject({ state: { count: 2 }, connection: "connected" });
    for (const [branchId, texts] of shown) {
      expect(texts.slice(0, 3)).toEqual(["a", "a1", branchId === "main" ? "b" : "B"]);
    }

    const onFork = heard.events.filter(({ branchId }) => branchId === fork.id);
    expect(onFork[0].type).toBe("BRANCH_FORKED");
    expect(onFork.map((event) => event.sequenceNumber)).toEqual(
      range(onFork[0].sequenceNumber, conversation.sequenceNumber),
    );
    const reloaded = client.chat.session({ ...IDS, branchId: fork.id });
    expect(pageOf(await reloaded.watch())).toEqual(pageOf(conversation));
    reloaded.dispose();

    await chat.switchBranch("main");
    expect(pageOf(conversation)).toEqual(original);
    await say("d");
    expect(textsOf(conversation).at(-1)).toBe("d4");
    expect(heard.errors).toEqual([]);
  });

  it("moves a subscription, whose handlers and tools serve the new turn", async () => {
    const { openTab } = await realServer(transport, AGENT);
    let calls = 0;
    const { client, chat, conversation, say } = await openTab({ where: () => `@${++calls}` });
    client.on("CLARIFICATION_REQUEST", (request) => chat.respond(request, "!"));
    await chat.subscribeLive();
    await say("tool");
    const [asked, answered] = conversation.messages;
    conversation.close();
    const texts = async () =>
      (await client.getBranchMessages(sessionId, chat.branchId)).map(({ text }) => text);

    await chat.waitForRun((await chat.regenerate(answered.id)).runtimeRunId);
    expect(await texts()).toEqual(["tool", "tool1@2"]);
    await chat.switchBranch("main");
    await chat.waitForRun((await chat.edit(asked.id, "ask")).runtimeRunId);
    expect(await texts()).toEqual(["ask", "ask1!"]);
    expect([calls, client.connected]).toEqual([2, true]);
  });
});

it("makes edits of an edit siblings, and walks among them", async () => {
  const { openTab } = await realServer("sse", AGENT);
  const { client, chat, conversation, say } = await openTab();
  await say("a");
  const ids = ["main"];
  for (const text of ["b", "c"]) {
    const fork = await chat.edit(conversation.messages[0].id, text);
    await chat.waitForRun(fork.runtimeRunId);
    ids.push(fork.id);
  }
  expect((await chat.getSiblings()).map(({ id }) => id)).toEqual(ids);
  expect((await client.getNextSibling(sessionId, ids[1])).id).toBe(ids[2]);
  expect((await client.getPreviousSibling(sessionId, ids[1])).id).toBe("main");
  expect(await client.getNextSibling(sessionId, ids[2])).toBeNull();

  await Promise.all([chat.switchBranch("main"), chat.switchBranch(ids[1])]);
  expect(textsOf(conversation)).toEqual(["b", "b1"]);
});

it("leaves a waiting turn behind on its own branch", async () => {
  const { openTab } = await realServer("sse", AGENT);
  const { chat, conversation } = await openTab();
  const { runtimeRunId } = await chat.submitText("ask");
  await expect.poll(() => conversation.status).toBe("waiting");

  await chat.waitForRun((await chat.edit(conversation.messages[0].id, "b")).runtimeRunId);
  expect(conversation).toMatchObject({ status: "idle", requests: [] });
  await chat.switchBranch("main");
  await chat.respond(conversation.requests[0], "!");
  await chat.waitForRun(runtimeRunId);
  expect(textsOf(conversation)).toEqual(["ask", "ask1!"]);
});

it("stays where it is if a move fails", async () => {
  const { openTab } = await realServer("sse", AGENT);
  const { chat, conversation, say } = await openTab();
  await say("a");
  await expect(chat.switchBranch("none")).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(chat.edit("none", "b")).rejects.toMatchObject({
    serverCode: "ForkMessageNotPresent",
  });
  await say("b");
  expect([chat.branchId, textsOf(conversation)]).toEqual(["main", ["a", "a1", "b", "b2"]]);
});

it("finishes a move whose history fails to load at first", async () => {
  const { server, openTab } = await realServer("sse", AGENT);
  await (await openTab()).say("a");
  let failures = 0;
  const flaky = (url, init) =>
    url.endsWith("/state") && failures-- > 0 ? Promise.reject(new Error("down")) : fetch(url, init);
  const chat = new AgentClient({ baseUrl: server.url, fetch: flaky }).chat.session(IDS);
  const conversation = await chat.watch();
  failures = 2;
  await chat.waitForRun((await chat.edit(conversation.messages[0].id, "b")).runtimeRunId);
  expect([textsOf(conversation), conversation.connection]).toEqual([["b", "b1"], "connected"]);
  chat.dispose();
});

it("gives a later subscription the whole of an edit's turn", async () => {
  const { server, openTab } = await realServer("sse", AGENT);
  const { conversation, say } = await openTab();
  await say("a");
  const client = new AgentClient(server.url);
  const chat = client.chat.session(IDS);
  const ended = deferred();
  const texts = [];
  client.on("CONTENT_ADDED", ({ content }) => texts.push(content.text));
  client.on("BRANCH_RUN_COMPLETED", ended.resolve);

  await chat.edit(conversation.messages[0].id, "b");
  await chat.subscribeLive();
  await ended.promise;
  await chat.disconnectLive();
  expect(texts).toEqual(["b", "b1"]);
});

it("creates, forks, changes and deletes branches", async () => {
  const { openTab } = await realServer("sse", AGENT);
  const { client, conversation, say } = await openTab();
  await say("a");
  const empty = await client.createBranch(sessionId, { agentId, branchId: "x/y", tags: ["t"] });
  expect(empty).toMatchObject({ id: "x/y", tags: ["t"], messageCount: 0 });
  expect(await client.updateBranch(sessionId, "x/y", { name: "X" })).toMatchObject({ name: "X" });
  await expect(client.createBranch(sessionId, {})).rejects.toThrow("agentId");

  const fromMessageId = conversation.messages[1].id;
  const fork = await client.forkBranch(sessionId, "main", { agentId, fromMessageId });
  await client.forkBranch(sessionId, fork.id, { agentId, fromMessageId });
  await expect(client.deleteBranch(sessionId, fork.id)).rejects.toThrow("has forks");
  await client.deleteBranch(sessionId, fork.id, { recursive: true });
  expect((await client.listBranches(sessionId)).map(({ id }) => id)).toEqual(["main", "x/y"]);
});

it("sends what is typed during an edit to the fork, in order", async () => {
  const { openTab } = await realServer("websocket", AGENT);
  const { chat, conversation, say } = await openTab();
  await say("a");
  const edit = chat.edit(conversation.messages[0].id, "b");
  const during = chat.submitText("c");
  const controller = new AbortController();
  const dropped = chat.submitText("dropped", { signal: controller.signal });
  controller.abort();
  await expect(dropped).rejects.toMatchObject({ code: "ABORTED" });
  await edit;
  const [, last] = await Promise.all([during, chat.submitText("d")]);
  await chat.waitForRun(last.runtimeRunId);
  expect(textsOf(conversation)).toEqual(["b", "b1", "c", "c2", "d", "d3"]);
});
