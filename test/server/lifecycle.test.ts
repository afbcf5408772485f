import { describe, expect, it } from "vitest";
import { upstream } from "../support/upstream.js";
import { ofType, request } from "../support/wire.js";
import { agentWith, start } from "./fixtures.js";

const SLEEPY = { lifecycle: { idleTimeout: "50ms" } };

const HOOKS = agentWith(`
  onInit() { console.log("init"); }
  async onMessage(ctx, { text }) {
    if (text === "close") await ctx.close();
    console.log(text);
  }
  onIdleTimeout() { console.log("idle"); return true; }
  onShutdown() { console.log("shutdown"); }`);

const DECORATED = `export default class {
  @OnStart start() { console.log("start"); }
  @OnEvent("user_message") async text({ payload }, ctx) {
    if (payload.text === "close") await ctx.close();
  }
  @OnClose close(ctx, reason) { console.log(reason); }
}`;

describe("a BaseAgent", () => {
  it("runs as the factory in the quick start", async () => {
    const { chat } = await start(`
      class MyAgent extends BaseAgent {
        async onMessage(ctx, input) {
          const msg = await ctx.sendMessage("Hello from TypeScript!", "agent");
          await msg.streamToken(" Response complete.", { final: true });
        }
      }
      export default (config) => new MyAgent(config);`);
    expect((await chat.turn()).said).toEqual(["Hello from TypeScript! Response complete."]);
  });

  it("wakes once for several turns, and not for a connection alone", async () => {
    const { chat, open, printed } = await start(HOOKS);
    await open("watched").listen("sse");
    await chat.turn("one");
    await chat.turn("two");
    expect(printed()).toEqual(["init", "one", "two"]);
  });

  it("sleeps when idle and wakes again, on a connection that stays open", async () => {
    const { chat, printed, hasPrinted } = await start(HOOKS, SLEEPY);
    const stream = await chat.listen("sse");
    await chat.turn("one");
    await hasPrinted("shutdown");
    await stream.heardEnd(await chat.send("two"));
    await hasPrinted("shutdown", 2);
    expect(printed().join(" ")).toBe("init one idle shutdown init two idle shutdown");
  });

  it("stays awake while onIdleTimeout returns false", async () => {
    const source = agentWith(`
      asked = 0;
      onMessage() {}
      async onIdleTimeout() { return ++this.asked === 3; }
      onShutdown() { console.log("asked", this.asked); }`);
    const { chat, printed } = await start(source, SLEEPY);
    await chat.turn();
    await expect.poll(printed).toEqual(["asked 3"]);
  });

  it("does not sleep inside a turn that outlasts the idle timeout", async () => {
    const source = agentWith(`
      async onMessage() { await sleep(200); console.log("done"); }
      onShutdown() { console.log("shutdown"); }`);
    const { chat, printed } = await start(source, SLEEPY);
    await chat.turn();
    await expect.poll(printed).toEqual(["done", "shutdown"]);
  });

  it("finishes the turn that calls close(), and handles the next on a new instance", async () => {
    const { chat, printed } = await start(HOOKS);
    await chat.send("close");
    await chat.turn("next");
    expect(printed()).toEqual(["init", "close", "shutdown", "init", "next"]);
  });

  it("fails the turn when onInit throws, and tries again on the next", async () => {
    const { chat } = await start(
      agentWith(`
        onInit(ctx) {
          ctx.state.starts = (ctx.state.starts ?? 0) + 1;
          if (ctx.state.starts === 1) throw new RangeError("not ready");
        }
        async onMessage(ctx) { await ctx.sendMessage("ready"); }`),
    );
    expect((await chat.attempt("one")).outcome).toBe("RangeError: not ready");
    expect((await chat.turn()).said).toEqual(["ready"]);
  });

  it("keeps what onShutdown did, and wakes again, even if it throws", async () => {
    const { chat, server } = await start(
      agentWith(`
        async onMessage(ctx) { await ctx.emit("saved", ctx.state.saved); await ctx.close(); }
        onShutdown(ctx) { ctx.state.saved = true; throw new Error("untidy"); }`),
    );
    await chat.turn();
    expect((await chat.turn()).emitted).toEqual([true]);
    expect(server.logs[0]).toMatchObject({ level: "error", text: expect.stringMatching(/untidy/) });
  });

  it("says what to add when it has no onMessage", async () => {
    const { chat } = await start(agentWith(""));
    expect((await chat.attempt("hello")).outcome).toMatch(/onMessage/);
  });
});

describe("@OnClose gets the reason", () => {
  it("idle_timeout after a quiet time", async () => {
    const { chat, printed } = await start(DECORATED, SLEEPY);
    await chat.turn();
    await expect.poll(printed).toEqual(["start", "idle_timeout"]);
  });

  it("idle_timeout when the server stops", async () => {
    const { server, chat, printed } = await start(DECORATED);
    await chat.turn();
    await server.close();
    expect(printed()).toEqual(["start", "idle_timeout"]);
  });

  it("closed_by_agent after ctx.close()", async () => {
    const { chat, printed } = await start(DECORATED);
    await chat.turn("close");
    await expect.poll(printed).toEqual(["start", "closed_by_agent"]);
  });

  it("revoked when the session is deleted", async () => {
    const { server, chat, printed } = await start(DECORATED);
    await chat.turn();
    await request(`${server.url}/sessions/s`, "DELETE");
    expect(printed()).toEqual(["start", "revoked"]);
  });
});

describe("this.on", () => {
  const steerable = (service) =>
    agentWith(`
      heard = [];
      onInit() { this.off = this.on("steer", this.steer.bind(this)); }
      async steer(ctx, data) {
        if (data.fail) throw new Error("bad steer");
        this.heard.push(data.to);
        await ctx.emit("steered", data.to);
      }
      async onMessage(ctx, { text }) {
        if (text === "deafen") return this.off();
        await fetch("${service.url}/hold");
        await ctx.sendMessage(this.heard.join());
      }`);

  async function startSteerable(lifecycle = {}) {
    const service = await upstream();
    return { service, ...(await start(steerable(service), { ...service.allowed, lifecycle })) };
  }
  const steer = (payload) => ({ type: "steer", payload });

  it.each(["queue", "reject", "interrupt"])("hears in mid-turn under %s", async (whenBusy) => {
    const { chat, service } = await startSteerable({ whenBusy });
    const runId = await chat.send("work");
    await service.received("/hold");
    await chat.send(steer({ to: "left" }));
    await chat.send(steer({ to: "right" }));
    await chat.logged("steered", ({ payload }) => payload === "right");
    service.release();
    expect((await chat.completed(runId)).said).toEqual(["left,right"]);
    expect(await chat.get("runs")).toHaveLength(1);
  });

  it("hears an event that was sent while the instance was still waking", async () => {
    const { chat, service } = await startSteerable();
    const runId = await chat.send("work");
    const steerId = await chat.send(steer({ to: "early" }));
    await chat.logged("steered");
    service.release();
    expect((await chat.completed(runId)).said).toEqual(["early"]);
    expect(await chat.get(`runs/${steerId}`)).toMatchObject({ status: "completed" });
  });

  it("handles an event between turns as a turn of its own, waking if need be", async () => {
    const { chat } = await startSteerable();
    expect((await chat.turn(steer({ to: "asleep" }))).emitted).toEqual(["asleep"]);
    expect((await chat.turn(steer({ to: "awake" }))).emitted).toEqual(["awake"]);
  });

  it("hears a retried event once", async () => {
    const { chat, service } = await startSteerable();
    const runId = await chat.send("work");
    await service.received("/hold");
    const input = { ...steer({ to: "once" }), inputId: "i" };
    const first = await chat.send(input);
    await chat.logged("steered");
    expect(await chat.send(input)).toBe(first);
    service.release();
    await chat.completed(runId);
    expect(ofType(await chat.history(), "steered")).toHaveLength(1);
  });

  it("fails the turn when a listener throws, and the next turn works", async () => {
    const { chat, service } = await startSteerable();
    const runId = await chat.send("work");
    await service.received("/hold");
    await chat.send(steer({ fail: true }));
    expect((await chat.ended(runId)).outcome).toBe("Error: bad steer");
    service.release();
    await chat.turn();
  });

  it("stops hearing when its disposer is called, and then names the event", async () => {
    const { chat } = await startSteerable();
    await chat.turn("deafen");
    expect((await chat.attempt(steer({}))).outcome).toMatch(/Nothing handles "steer"/);
  });
});
