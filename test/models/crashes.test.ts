import { expect, it, onTestFinished } from "vitest";
import { AgentClient, Conversation } from "../../src/client/index.js";
import { onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { ofType, until } from "../support/wire.js";
import { calling, replying, start, startKillable, toolThat } from "./fixtures.js";

function shownBy(events) {
  const conversation = new Conversation("agent");
  for (const event of events) conversation.apply(event);
  return conversation.messages;
}

it("a reply killed at each stage ends once, and pays for no finished call twice", async () => {
  const service = await upstream();
  const pay = `async () => {
    await fetch("${service.url}/pay", { method: "POST" });
    return (await fetch("${service.url}/hold")).text();
  }`;
  const { server, model, chat, asked, decide, ended } = await startKillable(
    replying(`tools: { pay: ${toolThat(pay, "needsApproval: true")} }`),
    service.allowed,
  );
  model.script({ then: "hold" }, { reasoning: "Hm.", text: "I shall", then: "hold" });
  model.script({ reasoning: "Again.", text: "Paying.", ...calling("pay") });
  model.script({ text: "It is", then: "hold" }, "All paid.");
  const tab = await chat.listen("sse");
  const runId = await chat.send("go");
  const hasSaid = (word) => chat.logged("TEXT_DELTA", ({ text }) => text.endsWith(word));

  await model.received();
  await server.crash();
  await hasSaid("shall");
  await server.crash();
  await asked();
  await server.crash();
  await decide(await asked(), true);
  await service.received("/hold");
  await server.crash();
  service.release();
  await hasSaid("is");
  await server.crash();

  const { events, emitted } = await chat.completed(runId);
  expect(emitted).toMatchObject([{ text: "All paid.", usage: { totalTokens: 30 } }]);
  expect(service.to("/pay")).toHaveLength(1);
  expect(model.last.lines).toEqual([
    "user: go",
    "reasoning: Again.",
    "assistant: Paying.",
    "call: pay {}",
    "result: ok",
  ]);
  expect(shownBy(events).map(({ text }) => text)).toEqual(["go", "Paying.", "", "All paid."]);
  expect(tab.isClosed).toBe(true);

  const crashed = { status: "started", estimated: true };
  const finished = { status: "completed", estimated: false };
  expect(await ended(2)).toMatchObject([crashed, crashed, finished, crashed, finished]);
  expect(model.requests).toHaveLength(5);
});

it("after a kill, only the cut call is made again, and a cut stream says so", async () => {
  const { server, model, chat } = await startKillable(
    onMessage(`
      const { chat, embedder } = ctx.models;
      await ctx.emit("step", (await chat.infer({ prompt: "first" })).text);
      await ctx.emit("step", (await embedder.embed(Array(2049).fill("x"))).length);
      await ctx.emit("step", (await chat.infer({ prompt: "second" })).text);
      try {
        for await (const { text } of chat.stream({ prompt: "third" })) await ctx.emit("step", text);
      } catch (error) { await ctx.emit("step", error instanceof StreamInterruptedError); }`),
  );
  const held = { text: "Held", then: "hold" };
  model.script("One", "", held, "", held, "Two", held);
  const runId = await chat.send("go");
  for (const count of [3, 5]) {
    await model.received(count);
    await server.crash();
  }
  await chat.logged("step", ({ payload }) => payload === "Held");
  await server.crash();
  expect((await chat.completed(runId)).emitted).toEqual(["One", 2049, "Two", "Held", true]);
  const asked = model.requests.map(({ lines, body }) => lines?.[0] ?? body.input.length);
  expect(asked).toEqual(["user: first", 2048, 1, 1, "user: second", "user: second", "user: third"]);
});

it("a reply outlives its executor without a second request", async () => {
  const { model, chat, open, server } = await start(
    onMessage(`
      if (input.text === "spin") for (;;);
      await ctx.reply();`),
    { limits: { blockingMs: 2000 } },
  );
  model.script({ text: "Still here.", then: "hold" });
  const runId = await chat.send("go");
  await chat.logged("TEXT_DELTA");
  expect((await open("bad").attempt("spin")).outcome).not.toBe("completed");
  model.last.release();
  expect((await chat.completed(runId)).said).toEqual(["Still here."]);
  expect(model.requests).toHaveLength(1);
  expect(server.logs.length).toBeGreaterThan(0);
});

it("an open client ends with what a fresh one loads, when the retry is worded differently", async () => {
  const { server, model, chat } = await start(replying());
  const session = new AgentClient(server.url).chat.session({ agentId: "agent", sessionId: "s" });
  onTestFinished(() => session.dispose());
  const open = await session.watch();
  model.script({ reasoning: "Hm.", text: "The first wording", then: "hold" }, "Another wording.");
  const { runtimeRunId } = await session.submitText("go");
  await until(() => open.messages.at(-1)?.text === "The first wording");
  await server.restart();

  await session.waitForRun(runtimeRunId);
  await until(() => open.status === "idle");
  expect(open.messages).toMatchObject([
    { text: "go" },
    { text: "Another wording.", status: "complete" },
  ]);
  expect(open.messages).toEqual((await session.watch()).messages);
  expect(ofType(await chat.history(), "MODEL_CALL_RETRY")).toHaveLength(1);
});

it("text is neither doubled nor cut when the connection drops after any event", async () => {
  const { model, chat } = await start(replying(`tools: { ping: ${toolThat("() => 1")} }`));
  model.script({ text: "Before the tool.", ...calling("ping") }, "After the tool.");
  const { runId } = await chat.turn();
  const events = await chat.history();
  const whole = shownBy(events);
  expect(whole.map(({ text }) => text)).toEqual(["go", "Before the tool.", "", "After the tool."]);
  for (let count = 1; count < events.length; count++) {
    const resumed = await chat.listen("sse", `?after=${count}`);
    await resumed.heardEnd(runId);
    resumed.close();
    expect(shownBy([...events.slice(0, count), ...resumed.frames])).toEqual(whole);
  }
});
