import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { messagesOf, ofType, typesOf, until } from "../support/wire.js";
import { ECHO, agentWith, holding, start, stateful } from "./fixtures.js";

describe("Stop keeps what happened, closes what was open, and lets the next turn work", () => {
  it.each([
    ["a timer", `await sleep(20_000)`],
    ["a promise that never settles", `await new Promise(() => {})`],
    ["a stream of tokens", `for (;;) await sleep(1).then(() => message.streamToken("."))`],
    [
      "code that ignores it",
      `for (;;) await sleep(1).then(() => message.streamToken(".")).catch(() => {})`,
    ],
    ["a request", `await fetch(url + "/hold", { method: "POST" })`],
    ["a response's body", `await (await fetch(url + "/partial")).text()`],
    ["a permission", `await ctx.requestPermission({ name: "pay" })`],
    ["a clarification", `await ctx.ask("Well?")`],
    ["a client tool", `await ctx.callClientTool("locate")`],
  ])("during %s", async (_stage, wait) => {
    const service = await upstream({ "/partial": (response) => response.write("some") });
    const { server, chat } = await start(
      stateful(
        {},
        `const url = "${service.url}";
         const message = await ctx.sendMessage("turn " + ++ctx.state.count);
         if (input.text === "wait") { ${wait}; await fetch(url + "/after"); }`,
      ),
      service.allowed,
    );
    const runId = await chat.send("wait");
    await chat.logged("TEXT_DELTA");
    if (wait.includes("fetch")) await until(() => service.requests.length > 0);
    expect((await chat.stop({ reason: "Enough." })).status).toBe(202);

    const { outcome, messages, events } = await chat.ended(runId);
    expect(outcome).toBe("cancelled");
    expect(messages).toMatchObject([{ text: expect.stringMatching(/^turn 1/), status: "stopped" }]);
    expect(events.at(-2)).toMatchObject({ type: "INTERRUPTION_HANDLED", reason: "Enough." });
    expect(typesOf(events)).not.toContain("MESSAGE_TURN_FINISHED");
    const asked = ofType(events, "AGENT_REQUEST_STARTED");
    expect(ofType(events, "AGENT_REQUEST_CANCELLED")).toHaveLength(asked.length);

    expect((await chat.turn()).said).toEqual(["turn 2"]);
    await until(() => service.requests.every(({ wasCut }) => wasCut));
    expect(service.to("/after")).toEqual([]);
    expect(server.logs).toEqual([]);
  });

  it("during onInit, which then runs again", async () => {
    const service = await upstream();
    const init = `async onInit() { await fetch("${service.url}/hold"); }`;
    const { chat } = await start(holding(service, init), service.allowed);
    const runId = await chat.send("first");
    await service.received("/hold");
    await chat.stop();
    expect(await chat.ended(runId)).toMatchObject({ outcome: "cancelled", said: [] });
    service.release();
    expect((await chat.turn("second")).said).toEqual(["second"]);
    expect(service.requests).toHaveLength(2);
  });

  it("during an endless loop", async () => {
    const { chat } = await start(onMessage(`while (input.text === "loop");`), {
      limits: { blockingMs: 2000 },
    });
    await chat.turn();
    const runId = await chat.send("loop");
    await chat.stop();
    expect((await chat.ended(runId)).outcome).toBe("cancelled");
    await chat.turn();
  });

  it("straight after sending, awake or asleep", async () => {
    const { chat } = await start(onMessage(`if (input.text === "wait") await ctx.ask("Well?");`));
    const socket = await chat.listen("ws");
    for (let round = 1; round <= 3; round++) {
      socket.send({ type: "USER_TEXT_INPUT", text: "wait" });
      socket.send({ type: "INTERRUPTION_REQUEST", reason: "No.", source: "User" });
      await until(() => ofType(socket.frames, "INTERRUPTION_HANDLED").length === round);
      await chat.turn();
    }
  });
});

it("aborts ctx.signal, lets the handler say goodbye, and gives the next turn a new signal", async () => {
  const { chat } = await start(
    onMessage(`
      if (input.text !== "wait") return ctx.emit("aborted", ctx.signal.aborted);
      try { await ctx.ask("Well?"); } catch (error) {
        await ctx.emit("aborted", [ctx.signal.aborted, error.name]);
      }`),
  );
  const runId = await chat.send("wait");
  await chat.logged("CLARIFICATION_REQUEST");
  await chat.stop();
  expect(await chat.ended(runId)).toMatchObject({
    outcome: "cancelled",
    emitted: [[true, "AbortError"]],
  });
  expect((await chat.turn()).emitted).toEqual([false]);
});

it.each(["Stop", "new text"])(
  "does not let a turn's leftovers fail the next turn, after %s",
  async (cause) => {
    const { chat } = await start(
      agentWith(`
      async onMessage(ctx, { text }) {
        if (text !== "wait") return void (await sleep(50));
        const answers = [ctx.ask("A?"), ctx.ask("B?")];
        for (const answer of answers) await answer;
      }
      @OnEvent("next") next() { return sleep(50); }`),
    );
    const runId = await chat.send("wait");
    await chat.logged("CLARIFICATION_REQUEST", ({ question }) => question === "B?");
    const next = await chat.send(cause === "Stop" ? { type: "next" } : "next");
    if (cause === "Stop") await chat.stop();
    expect((await chat.ended(runId)).outcome).toBe("cancelled");
    await chat.completed(next);
  },
);

it("refuses a Stop when no run is active, or for a run that has ended", async () => {
  const { chat } = await start(ECHO);
  const { runId } = await chat.turn();
  expect((await chat.stop()).status).toBe(409);
  expect((await chat.stop({ runtimeRunId: runId })).status).toBe(409);
});

it("stops only the run that it names, queued or active", async () => {
  const service = await upstream();
  const { chat } = await start(holding(service), service.allowed);
  const { runId: finished } = await chat.turn("first");
  const [active, dropped, kept] = [
    await chat.send("hold"),
    await chat.send("a"),
    await chat.send("b"),
  ];
  expect((await chat.stop({ runtimeRunId: finished })).status).toBe(409);
  await chat.stop({ runtimeRunId: dropped });
  expect((await chat.ended(dropped)).outcome).toBe("cancelled");
  expect((await chat.get("runs/active")).runtimeRunId).toBe(active);

  await chat.stop({ runtimeRunId: active });
  await chat.completed(kept);
  const texts = messagesOf(await chat.history()).map(({ text }) => text);
  expect(texts).toEqual(["first", "first", "hold", "b", "b"]);
});

it.each(["sse", "ws"])("leaves the turn running when a tab on %s closes", async (transport) => {
  const service = await upstream();
  const { chat } = await start(holding(service), service.allowed);
  const stream = await chat.listen(transport);
  const runId = await chat.send("hold");
  await service.received("/hold");
  stream.close();
  await until(() => stream.isClosed);
  service.release();
  expect((await chat.completed(runId)).said).toEqual(["hold"]);
});
