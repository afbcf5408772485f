import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { messagesOf, ofType, request, typesOf } from "../support/wire.js";
import { agentWith, report, start } from "./fixtures.js";

describe("messages", () => {
  it("stream as deltas that spell the stored text, inside one run", async () => {
    const { chat } = await start(
      onMessage(`
        const message = await ctx.sendMessage("", "agent");
        await message.streamToken("Hello ");
        await sleep(20);
        await message.streamToken("world!", { final: true });`),
    );
    const { events, messages } = await chat.turn("hi");
    expect([...new Set(typesOf(events))]).toEqual([
      ...["BRANCH_RUN_STARTED", "MESSAGE_TURN_STARTED"],
      ...["MESSAGE_STARTED", "CONTENT_ADDED", "MESSAGE_COMPLETED"],
      ...["TEXT_MESSAGE_START", "TEXT_DELTA", "TEXT_MESSAGE_END"],
      ...["MESSAGE_TURN_FINISHED", "BRANCH_RUN_COMPLETED"],
    ]);
    const deltas = ofType(events, "TEXT_DELTA").map(({ text }) => text);
    expect(deltas.join("")).toBe("Hello world!");
    expect(messages).toMatchObject([{ role: "assistant", text: "Hello world!" }]);
    expect(messagesOf(events)[0]).toMatchObject({ role: "user", text: "hi" });
  });

  it("may be open side by side, and are closed when the turn ends", async () => {
    const { chat } = await start(
      onMessage(`
        const [a, b] = [await ctx.sendMessage("a"), await ctx.sendMessage("b", "system")];
        for (const digit of "12") { await a.streamToken(digit); await b.streamToken(digit); }`),
    );
    expect((await chat.turn()).messages).toMatchObject([
      { role: "assistant", text: "a12", status: undefined },
      { role: "system", text: "b12", status: undefined },
    ]);
  });

  it("carry any text unchanged, even a character split between tokens", async () => {
    const { chat } = await start(
      onMessage(`
        const message = await ctx.sendMessage();
        for (const unit of input.text.split("")) { await message.streamToken(unit); await sleep(1); }`),
    );
    const text = '😀é\n\ndata: x\r\n\u0000\u2028"\\\ud800';
    const stream = await chat.listen("sse");
    const { said, runId } = await chat.turn(text);
    await stream.heardEnd(runId);
    const deltas = ofType(stream.frames, "TEXT_DELTA").map((delta) => delta.text);
    expect([said[0], deltas.join("")]).toEqual([text, text]);
  });

  it("refuse misuse with an error that the handler can catch", async () => {
    const { chat } = await start(
      onMessage(`
        const closed = await ctx.sendMessage("a");
        await closed.streamToken("", { final: true });
        ${report(`closed.streamToken("b")`)}
        ${report(`ctx.sendMessage({ text: "a" })`)}
        ${report(`ctx.sendMessage("a", "robot")`)}
        ${report(`this.stale?.streamToken("late")`)}
        this.stale = await ctx.sendMessage("left open");`),
    );
    await chat.turn();
    expect((await chat.turn()).emitted).toEqual([
      expect.stringMatching(/was closed/),
      expect.stringMatching(/takes a string, not object/),
      expect.stringMatching(/role must be one of/),
      expect.stringMatching(/was closed/),
    ]);
  });

  it("sent from a timer between turns reach the transcript", async () => {
    const { chat } = await start(
      onMessage(`if (input.text === "remind") setTimeout(async () => {
        await (await ctx.sendMessage("Wake")).streamToken(" up", { final: true });
      }, 20);`),
    );
    await chat.turn("remind");
    await chat.logged("TEXT_MESSAGE_END");
    await chat.turn("thanks");
    const texts = messagesOf(await chat.history()).map(({ text }) => text);
    expect(texts).toEqual(["remind", "Wake up", "thanks"]);
  });
});

describe("emit and publish", () => {
  it("send { type, payload } from the agent, as it was at the call, in order", async () => {
    const { chat } = await start(
      onMessage(`
        const payload = { name: "get_weather" };
        void ctx.emit("tool_call", payload);
        payload.name = "changed";
        await ctx.sendMessage("between");
        await ctx.publish("ack");`),
    );
    const { events } = await chat.turn();
    expect(events.filter(({ type }) => /^(tool_call|TEXT_DELTA|ack)$/.test(type))).toMatchObject([
      { type: "tool_call", payload: { name: "get_weather" }, from: "agent" },
      { type: "TEXT_DELTA" },
      { type: "ack", payload: null, from: "agent" },
    ]);
  });

  it("refuse the protocol's types, and payloads that are not JSON", async () => {
    const { chat } = await start(
      onMessage(`
        const cycle = {}; cycle.self = cycle;
        ${report(`ctx.emit("BRANCH_RUN_COMPLETED", {})`)}
        ${report(`ctx.publish("", {})`)}
        ${report(`ctx.emit("loop", cycle)`)}`),
    );
    expect((await chat.turn()).emitted).toEqual([
      expect.stringMatching(/^TypeError.*capitals/),
      expect.stringMatching(/^TypeError.*starts with a letter/),
      expect.stringMatching(/^TypeError.*circular/),
    ]);
  });
});

describe("history()", () => {
  it("gives the latest messages oldest first, and pages back to the first", async () => {
    const { chat } = await start(
      onMessage(`
        if (input.text !== "page") return void (await ctx.sendMessage("re " + input.text));
        for (let before; ; ) {
          const page = await ctx.history({ limit: 3, before });
          if (page.length === 0) return;
          await ctx.emit("page", page.map(({ role, content }) => role[0] + ":" + content));
          before = page[0].id;
        }`),
    );
    for (const text of ["1", "2", "3"]) await chat.turn(text);
    expect((await chat.turn("page")).emitted).toEqual([
      ["u:3", "a:re 3", "u:page"],
      ["a:re 1", "u:2", "a:re 2"],
      ["u:1"],
    ]);
  });

  it("refuses a bad limit, and an id that is not on the branch", async () => {
    const { chat } = await start(
      onMessage(report(`ctx.history({ limit: -1 })`) + report(`ctx.history({ before: "nope" })`)),
    );
    expect((await chat.turn()).emitted).toEqual([
      expect.stringMatching(/limit/),
      expect.stringMatching(/no message with the id "nope"/),
    ]);
  });
});

it("gives config, its dotted paths, and the declared settings with their defaults", async () => {
  const { chat } = await start(
    onMessage(`await ctx.emit("config", {
      config: ctx.config, own: this.config, settings: ctx.settings, changes: ctx.configHistory,
      found: ["ensemble.model", "ensemble.none", "retries", "ensemble.toString"].map(
        (path) => ctx.getConfig(path, "fallback")),
    });`),
    {
      config: { ensemble: { model: "small" }, retries: 0 },
      settings: [{ key: "tone", type: "string", default: "dry" }],
    },
  );
  const config = { ensemble: { model: "small" }, retries: 0, tone: "dry" };
  const found = ["small", "fallback", 0, "fallback"];
  expect((await chat.turn()).emitted).toEqual([
    { config, own: config, settings: { tone: "dry" }, changes: [], found },
  ]);
});

it("names the session and the caller, and follows changes to the metadata", async () => {
  const { server, chat } = await start(
    onMessage(`await ctx.emit("who", [ctx.session, ctx.caller]);`),
  );
  await request(`${server.url}/sessions`, "POST", { sessionId: "s", metadata: { plan: "free" } });
  expect((await chat.turn()).emitted[0]).toEqual([
    { id: "s", branchId: "main", userId: "dev", metadata: { plan: "free" } },
    { kind: "user", id: "dev", claims: {} },
  ]);
  await request(`${server.url}/sessions/s`, "PATCH", { metadata: { plan: "paid" } });
  expect((await chat.turn()).emitted[0][0].metadata).toEqual({ plan: "paid" });
});

it("captures the console, with its level and conversation", async () => {
  const { server, chat } = await start(
    onMessage(`console.warn("%d left", 3, { a: [1] }); console.error("e"); console.debug("d");`),
  );
  await chat.turn();
  const where = { agentId: "agent", sessionId: "s", branchId: "main" };
  expect(server.logs).toEqual([
    { level: "warn", text: "3 left { a: [ 1 ] }", ...where },
    { level: "error", text: "e", ...where },
    { level: "debug", text: "d", ...where },
  ]);
});

describe("a turn that throws", () => {
  const FAILING = agentWith(`async onMessage(ctx, { text }) {
    await ctx.sendMessage("count " + (ctx.state.count = (ctx.state.count ?? 0) + 1));
    if (text === "fail") throw new RangeError("out of cheese");
  }`);

  it("keeps its messages and state, closes the message, and lets the next turn work", async () => {
    const { chat } = await start(FAILING);
    const { outcome, messages, events } = await chat.attempt("fail");
    expect(outcome).toBe("RangeError: out of cheese");
    expect(messages).toMatchObject([{ text: "count 1", status: "failed" }]);
    expect(typesOf(events).slice(-2)).toEqual(["MESSAGE_TURN_ERROR", "BRANCH_RUN_COMPLETED"]);
    expect((await chat.turn()).said).toEqual(["count 2"]);
  });

  it("logs its stack at the author's line, and never sends it to a client", async () => {
    const { server, chat } = await start(FAILING);
    await chat.attempt("fail");
    expect(server.logs[0].text).toMatch(/out of cheese\n +at .*src\/index\.ts:3:32\)?$/);
    const onTheWire = JSON.stringify([await chat.history(), await chat.get("runs")]);
    expect(onTheWire).not.toMatch(/index\.ts|bundle\.js| {4}at /);
  });

  it.each([
    [`"plain text"`, "Error: plain text"],
    [`undefined`, expect.stringMatching(/other than an Error/)],
    [`Object.create(null)`, expect.stringMatching(/other than an Error/)],
    [`Object.assign(new Error("nameless"), { name: "" })`, "Error: nameless"],
  ])("fails even when it throws %s", async (thrown, outcome) => {
    const { chat } = await start(onMessage(`throw ${thrown};`));
    expect((await chat.attempt("go")).outcome).toEqual(outcome);
  });
});
