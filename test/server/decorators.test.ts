import { describe, expect, it } from "vitest";
import { agentFolder, serve, writeFiles } from "../support/server.js";
import { conversation } from "../support/wire.js";

const ping = { type: "ping", payload: { n: 1 } };

describe.each([
  ["standard", false],
  ["legacy", true],
])("%s decorators", (_flavour, experimentalDecorators) => {
  async function start(source) {
    const tsconfig = JSON.stringify({ compilerOptions: { experimentalDecorators } });
    const server = await serve(writeFiles(agentFolder(source), { "tsconfig.json": tsconfig }));
    const printedByClose = () => server.close().then(() => server.logs.map(({ text }) => text));
    return { chat: conversation(server), printedByClose };
  }

  it.each(["", "()"])("bind hooks written as @OnStart%s, and events", async (call) => {
    const { chat, printedByClose } = await start(`export default class Echo {
      @OnStart${call} async onStart() { console.info("started"); }
      @OnEvent("user_message") async onMessage(event, ctx) { await ctx.publish("ack", event); }
      @OnClose${call} async onClose(_ctx, reason) { console.info("closing", { reason }); }
    }`);
    const { runId, emitted } = await chat.turn("hello");
    const payload = { text: "hello", attachments: [], runConfig: {} };
    expect(emitted).toEqual([
      { id: runId, type: "user_message", ts: expect.any(Number), from: "user", payload },
    ]);
    expect(await printedByClose()).toEqual(["started", "closing { reason: 'idle_timeout' }"]);
  });

  it("are inherited, follow overrides, and do not leak to a sibling class", async () => {
    const { chat, printedByClose } = await start(`
      class Base {
        @OnStart first() { console.log("base"); }
        @OnEvent("ping") ping(event, ctx) { return ctx.emit("by", "base"); }
      }
      export class Sibling extends Base { @OnEvent("other") other() {} }
      export default class extends Base {
        @OnStart second() { console.log("derived"); }
        ping(event, ctx) { return ctx.emit("by", "override"); }
      }`);
    expect((await chat.turn(ping)).emitted).toEqual(["override"]);
    expect((await chat.post("inputs", { type: "other" })).status).toBe(400);
    expect(await printedByClose()).toEqual(["base", "derived"]);
  });

  it("work on a BaseAgent, beside its own hooks, and several to a method", async () => {
    const { chat, printedByClose } = await start(`export default class extends BaseAgent {
      @OnStart onInit() { console.log("init"); }
      @OnStart also() { console.log("start"); }
      @OnEvent("ping") @OnEvent("pong") both(event, ctx) { return ctx.emit("got", event.type); }
      onMessage(ctx, { text }) { return ctx.emit("got", text); }
      onShutdown() { console.log("shutdown"); }
      @OnClose closed() { console.log("close"); }
    }`);
    expect((await chat.turn(ping)).emitted).toEqual(["ping"]);
    expect((await chat.turn({ type: "pong" })).emitted).toEqual(["pong"]);
    expect((await chat.turn("text")).emitted).toEqual(["text"]);
    expect(await printedByClose()).toEqual(["init", "start", "shutdown", "close"]);
  });

  it.each([
    [`@Unchecked a() {}`, /@OnEvent needs a type/],
    [`@OnEvent("PING") a() {}`, /capitals/],
    [`@OnEvent("ping") static a() {}`, /static/],
    [`@OnEvent("ping") a() {} @Unchecked("ping") b() {}`, /both a and b/],
  ])("refuse %s when the agent loads", async (members, cause) => {
    // Under another name, so that the build's checks let it through to the runtime's.
    const source = `const Unchecked = OnEvent; export default class { ${members} }`;
    await expect(start(source)).rejects.toThrow(cause);
  });
});

it("takes event types that are also names of Object's members", async () => {
  const source = `export default class {
    @OnEvent("toString") a(event, ctx) { return ctx.emit("got", event.type); }
  }`;
  const chat = conversation(await serve(agentFolder(source)));
  expect((await chat.turn({ type: "toString" })).emitted).toEqual(["toString"]);
  const { status, body } = await chat.post("inputs", { type: "constructor" });
  expect([status, body.title]).toEqual([400, expect.stringMatching(/It handles: toString/)]);
});

it.each([
  [`export default 7;`, /not a class or a function/],
  [`export default class {}`, /handles no events/],
  [`export default async () => new (class extends BaseAgent {})();`, /factory is async/],
  [`export const agent = 1;`, /no default export/],
])("says how to export an agent, given: %s", async (source, cause) => {
  await expect(serve(agentFolder(source))).rejects.toThrow(cause);
});
