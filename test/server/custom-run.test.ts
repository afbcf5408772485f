import { expect, it } from "vitest";
import { agentWith, start } from "./fixtures.js";

const LOOP = agentWith(`
  onInit() { console.log("init"); }
  async run(ctx) {
    let count = 0;
    for await (const event of ctx.events()) {
      await sleep(1);
      await ctx.emit("seen", { ...event, count: ++count });
      if (event.data.text === "return") return;
      if (event.data.text === "throw") throw new RangeError("broken loop");
      if (event.data.text === "wait") await ctx.ask("Well?").catch(() => {});
    }
    console.log("after the loop");
  }
  @OnClose closed(ctx, reason) { console.log(reason); }`);

it("gives run() each input as an event, in a turn that lasts until it asks for the next", async () => {
  const { chat } = await start(LOOP);
  const first = await chat.turn("hello");
  expect(first.emitted).toEqual([
    {
      id: first.runId,
      type: "user_message",
      timestamp: expect.any(Number),
      source: "user",
      data: { text: "hello", attachments: [], runConfig: {} },
      count: 1,
    },
  ]);
  const second = await chat.turn({ type: "ping", payload: { n: 1 } });
  expect(second.emitted).toMatchObject([{ type: "ping", data: { n: 1 }, count: 2 }]);
});

it("sleeps when run() returns, and gives a queued input to a new loop", async () => {
  const { chat, printed } = await start(LOOP);
  const returning = await chat.send("return");
  expect((await chat.turn()).emitted).toMatchObject([{ count: 1 }]);
  await chat.completed(returning);
  expect(printed()).toEqual(["init", "closed_by_agent", "init"]);
});

it("fails the turn when run() throws, and gives the next to a new loop", async () => {
  const { chat, printed } = await start(LOOP);
  expect((await chat.attempt("throw")).outcome).toBe("RangeError: broken loop");
  expect((await chat.turn()).emitted).toMatchObject([{ count: 1 }]);
  expect(printed()).toEqual(["init", "failed", "init"]);
});

it("ends the loop before the instance sleeps", async () => {
  const { chat, printed } = await start(LOOP, { lifecycle: { idleTimeout: 20 } });
  await chat.turn();
  await expect.poll(printed).toEqual(["init", "after the loop", "idle_timeout"]);
});

it("keeps the loop through a Stop that it handles", async () => {
  const { chat } = await start(LOOP);
  const runId = await chat.send("wait");
  await chat.logged("CLARIFICATION_REQUEST");
  await chat.stop();
  expect((await chat.ended(runId)).outcome).toBe("cancelled");
  expect((await chat.turn()).emitted).toHaveLength(1);
});

it("does not call a Stop that unwinds run() a failure", async () => {
  const { chat, printed } = await start(
    agentWith(`
      async run(ctx) {
        for await (const { data } of ctx.events()) if (data.text === "wait") await ctx.ask("Well?");
      }
      @OnClose closed(ctx, reason) { console.log(reason); }`),
  );
  const runId = await chat.send("wait");
  await chat.logged("CLARIFICATION_REQUEST");
  await chat.stop();
  expect((await chat.ended(runId)).outcome).toBe("cancelled");
  await chat.turn();
  expect(printed()).not.toContain("failed");
});

it("reaches onMessage through super.run()", async () => {
  const { chat } = await start(
    agentWith(`
      async run(ctx) { this.greeting = await sleep(1).then(() => "Hi "); await super.run(ctx); }
      async onMessage(ctx, { text }) { await ctx.sendMessage(this.greeting + text); }`),
  );
  expect((await chat.turn("one")).said).toEqual(["Hi one"]);
  expect((await chat.turn("two")).said).toEqual(["Hi two"]);
});

it("still delivers text when run() is empty, as in the lifecycle sample", async () => {
  const { chat } = await start(
    agentWith(`
      async run(ctx) {}
      async onMessage(ctx, { text }) { await ctx.sendMessage(text); }`),
  );
  expect((await chat.turn("hello")).said).toEqual(["hello"]);
});

it("fails the turn when run() throws before its loop", async () => {
  const { chat } = await start(agentWith(`async run() { throw new Error("no loop"); }`));
  expect((await chat.attempt("one")).outcome).toBe("Error: no loop");
  expect((await chat.attempt("two")).outcome).toBe("Error: no loop");
});

it("leaves to listeners and @OnEvent methods the events that they name", async () => {
  const { chat } = await start(
    agentWith(`
      onInit() { this.on("steer", (ctx) => ctx.emit("by", "listener")); }
      @OnEvent("ping") ping(event, ctx) { return ctx.emit("by", "method"); }
      async run(ctx) { for await (const event of ctx.events()) await ctx.emit("by", "loop"); }`),
  );
  const handlers = [];
  for (const type of ["steer", "ping", "other"]) {
    handlers.push(...(await chat.turn({ type, payload: {} })).emitted);
  }
  expect(handlers).toEqual(["listener", "method", "loop"]);
});
