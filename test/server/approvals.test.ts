/** Each test kills a real server process while a turn waits for permission. */
import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { ofType } from "../support/wire.js";
import { agentWith } from "./fixtures.js";
import { startKillable } from "./killable-agent.js";

const PAY = `
  const message = await ctx.sendMessage("order " + (await post("/order")));
  ctx.state.orders = (ctx.state.orders ?? 0) + 1;
  const { approved, reason } = await approval(ctx);
  await message.streamToken(approved ? ", paid " + (await post("/pay")) : ", " + reason);
  await ctx.emit("orders", ctx.state.orders);`;
const PAID = { said: ["order ok, paid ok"], emitted: [1] };
const ORDER_AND_PAY = ["POST /order", "POST /pay"];

describe("a turn that posts, asks, is killed, and is approved by a new client posts once", () => {
  it.each([
    ["in plain code", onMessage(PAY), []],
    [
      "in a decorated class",
      `export default class { @OnEvent("user_message") async pay(event, ctx) { ${PAY} } }`,
      [],
    ],
    [
      "in a custom run()",
      agentWith(
        `async run(ctx) { await post("/boot"); for await (const event of ctx.events()) { ${PAY} } }`,
      ),
      ["POST /boot"],
    ],
    [
      "with effects in onInit",
      agentWith(`
        async onInit(ctx) { await post("/register", { body: crypto.randomUUID() }); await fetch(url + "/config"); }
        async onMessage(ctx) { ${PAY} }`),
      ["GET /config", "POST /register"],
    ],
    [
      "with Promise.all",
      onMessage(`
        await Promise.all([post("/a"), post("/a"), sleep(5).then(() => post("/b"))]);
        await Promise.all([ctx.history(), (async () => { ${PAY} })()]);`),
      ["POST /a", "POST /a", "POST /b"],
    ],
  ])("%s", async (_name, source, others) => {
    const { chat, crashAndAnswer, requested, server } = await startKillable(source);
    const runId = await chat.send("go");
    await crashAndAnswer();
    const run = await chat.completed(runId);
    expect(run).toMatchObject(PAID);
    expect(ofType(run.events, "PERMISSION_REQUEST")).toHaveLength(1);
    expect(requested()).toEqual([...others, ...ORDER_AND_PAY].sort());
    expect(server.logs).toEqual([]);
  });

  it("with Promise.race against a timer, whichever had won", async () => {
    const { chat, service, crashAndAnswer, requested } = await startKillable(
      onMessage(`
        const timer = (ms) => sleep(ms).then(() => "timer");
        const slow = fetch(url + "/hold").then(() => "fetch");
        const winners = [await Promise.race([slow, timer(20)]), await Promise.race([post("/order"), timer(20_000)])];
        await ctx.emit("winners", winners);
        await Promise.race([approval(ctx), timer(3_600_000)]);
        await ctx.emit("winners", winners);`),
    );
    const runId = await chat.send("go");
    await chat.logged("PERMISSION_REQUEST");
    service.release();
    await crashAndAnswer();
    expect((await chat.completed(runId)).emitted).toEqual([
      ["timer", "ok"],
      ["timer", "ok"],
    ]);
    expect(requested().filter((line) => line.startsWith("POST"))).toEqual(["POST /order"]);
  });

  it("with a steer listener, which hears each event once", async () => {
    const { server, chat, crashAndAnswer, requested } = await startKillable(
      agentWith(`
        heard = [];
        onInit() {
          this.on("steer", async (ctx, { to }) => { this.heard.push(to); await post("/" + to); await ctx.emit(to); });
        }
        async onMessage(ctx) { await post("/order"); await approval(ctx); await ctx.sendMessage(this.heard.join()); }`),
    );
    const runId = await chat.send("go");
    await chat.logged("PERMISSION_REQUEST");
    for (const to of ["left", "right"]) {
      await chat.send({ type: "steer", payload: { to } });
      await chat.logged(to);
      if (to === "left") await server.crash();
    }
    await crashAndAnswer();
    expect(await chat.completed(runId)).toMatchObject({
      said: ["left,right"],
      emitted: [null, null],
    });
    expect(requested()).toEqual(["POST /left", "POST /order", "POST /right"]);
  });

  it("with a cache in an instance field, which an earlier turn had filled", async () => {
    const { chat, crashAndAnswer, requested } = await startKillable(
      agentWith(`async onMessage(ctx, { text }) {
        this.rates ??= await fetch(url + "/rates").then((response) => response.text());
        if (text === "pay") { ${PAY} }
      }`),
    );
    await chat.turn("warm up");
    const runId = await chat.send("pay");
    await crashAndAnswer();
    expect(await chat.completed(runId)).toMatchObject(PAID);
    expect(requested()).toEqual(["GET /rates", "GET /rates", ...ORDER_AND_PAY]);
  });

  it("on an instance whose onInit wrote, greeted and changed state in an earlier turn", async () => {
    const { chat, crashAndAnswer, requested } = await startKillable(
      agentWith(`
        async onInit(ctx) {
          ctx.state.wakes = (ctx.state.wakes ?? 0) + 1;
          await post("/register", { body: String(ctx.state.wakes) });
          await ctx.emit("greeting");
          setInterval(() => {}, 5);
        }
        async onMessage(ctx, { text }) { if (text === "pay") { ${PAY} } else await ctx.emit("wakes", ctx.state.wakes); }`),
    );
    await chat.turn("warm up");
    const runId = await chat.send("pay");
    await crashAndAnswer();
    expect(await chat.completed(runId)).toMatchObject(PAID);
    expect((await chat.turn("show")).emitted).toEqual([1]);
    expect(requested()).toEqual([...ORDER_AND_PAY, "POST /register"]);
  });
});

it("never pays when the new client denies, and tells the agent why", async () => {
  const { chat, crashAndAnswer, requested } = await startKillable(onMessage(PAY));
  const runId = await chat.send("go");
  await crashAndAnswer(false, { reason: "too dear" });
  expect((await chat.completed(runId)).said).toEqual(["order ok, too dear"]);
  expect(requested()).toEqual(["POST /order"]);
});
