/** Each test kills a real server process while a turn is open. */
import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { serveKillable } from "../support/killable.js";
import { agentFolder, onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { clarification, conversation, ofType, permission, until } from "../support/wire.js";
import { agentWith, report, start } from "./fixtures.js";

/** Agents get `url`, `post(path)`, and `approval(ctx)`, which resolves with the user's answer. */
async function startKillable(source, routes?) {
  const service = await upstream(routes);
  const helpers = `
    const url = "${service.url}";
    const post = (path, init) => fetch(url + path, { method: "POST", ...init }).then((r) => r.text());
    const approval = (ctx) => ctx.requestPermission({ name: "pay" });`;
  const started = await start(helpers + source, service.allowed, serveKillable);
  const { server, chat } = started;

  async function crashAndAnswer(approved = true, fields = {}) {
    await chat.logged("PERMISSION_REQUEST");
    await server.crash();
    const newClient = await chat.listen("ws");
    newClient.send(permission(await newClient.heard("PERMISSION_REQUEST"), approved, fields));
  }
  const requested = () => service.requests.map(({ method, path }) => `${method} ${path}`).sort();
  return { ...started, service, crashAndAnswer, requested };
}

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

it("replays the same times and random values, without printing or posting again", async () => {
  const { chat, open, crashAndAnswer, printed, requested } = await startKillable(
    onMessage(`
      const sample = () => [Date.now(), new Date().toISOString(), Date(), performance.now(), Math.random(),
        crypto.randomUUID(), [...crypto.getRandomValues(new Uint8Array(8))]];
      const samples = [sample(), await sleep(15).then(sample)];
      await crypto.subtle.digest("SHA-256", new Uint8Array(8));
      await ctx.emit("samples", samples);
      if (input.text === "other") return;
      const form = new FormData();
      form.set("samples", new Blob([JSON.stringify(samples)]));
      console.log("once");
      await post("/form", { body: form });
      await approval(ctx);
      await ctx.emit("samples", samples);
      await ctx.emit("now", Date.now());`),
  );
  const runId = await chat.send("go");
  await chat.logged("PERMISSION_REQUEST");
  const crashedAt = Date.now();
  await crashAndAnswer();
  const [before, after, now] = (await chat.completed(runId)).emitted;
  expect(after).toEqual(before);
  expect(before[1][0] - before[0][0]).toBeGreaterThanOrEqual(15);
  expect(now).toBeGreaterThanOrEqual(crashedAt);
  expect([printed(), requested()]).toEqual([["once"], ["POST /form"]]);

  const [elsewhere] = (await open("other").turn("other")).emitted;
  const randomValues = [...before, ...elsewhere].flatMap((sample) => sample.slice(4).map(String));
  expect(new Set(randomValues).size).toBe(randomValues.length);
});

it("fails a replay that takes another path, naming both, and does nothing new", async () => {
  const paths = {
    write: [`await post("/" + path)`, /POST \S+\/warm.*POST \S+\/cold/],
    state: [`ctx.state[path] = true`, /warm.*cold/],
    message: [`await ctx.sendMessage(path)`, /warm.*cold/],
    event: [`await ctx.emit("path", path)`, /warm.*cold/],
    nothing: [`if (path === "cold") return`, /permission.*returns/],
  };
  const cases = Object.entries(paths).map(
    ([name, [code]]) => `if (input.text === "${name}") { ${code}; }`,
  );
  const { server, open, requested } = await startKillable(
    onMessage(`
      if (input.text === "warm up") return void (this.path = "warm");
      const path = this.path ?? "cold";
      ${cases.join("\n")}
      await approval(ctx);`),
  );
  const waiting = [];
  for (const name of Object.keys(paths)) {
    const chat = open(name);
    await chat.turn("warm up");
    waiting.push([chat, await chat.send(name), await chat.logged("PERMISSION_REQUEST")]);
  }
  await server.crash();
  for (const [chat, runId, question] of waiting) {
    await chat.respond(permission(question, true));
    const { outcome } = await chat.ended(runId);
    expect(outcome).toMatch(/^ReplayDivergedError/);
    expect(outcome).toMatch(paths[chat.sessionId][1]);
    await chat.turn("warm up");
  }
  expect(requested()).toEqual(["POST /warm"]);
});

describe("a request that a kill cuts off", () => {
  it("is sent again only if that is safe, and its headers never reach the disk", async () => {
    const requests = {
      get: `fetch(url + "/hold-get", { headers }).then((response) => response.text())`,
      put: `post("/hold-put", { method: "PUT", headers })`,
      keyed: `post("/hold-keyed", { headers: { ...headers, "Idempotency-Key": crypto.randomUUID() } })`,
      post: `post("/hold-post", { headers }).catch((error) => error.name)`,
    };
    const { server, chat, service } = await startKillable(
      onMessage(`
        const headers = { authorization: ["Bearer", "top", "secret"].join("-") };
        await post("/done", { headers });
        ${report(`Promise.all([${Object.values(requests)}])`)}`),
    );
    const runId = await chat.send("a recognisable input");
    for (const name of Object.keys(requests)) await service.received(`/hold-${name}`);
    await server.kill();
    const files = readdirSync(server.data).map((name) =>
      readFileSync(path.join(server.data, name)),
    );
    const isOnDisk = (text) => files.some((bytes) => bytes.includes(text));
    expect(["a recognisable input", "/hold-post", "Bearer-top-secret"].map(isOnDisk)).toEqual([
      true,
      true,
      false,
    ]);

    service.release();
    await server.start();
    expect((await chat.completed(runId)).emitted).toEqual([
      ["ok", "ok", "ok", "OutcomeUnknownError"],
    ]);
    expect(Object.keys(requests).map((name) => service.to(`/hold-${name}`).length)).toEqual([
      2, 2, 2, 1,
    ]);
    const [first, second] = service.to("/hold-keyed");
    expect(second.headers).toEqual(first.headers);
  });

  it("in its body goes on if it reads the same again, and otherwise throws", async () => {
    let hasCrashed = false;
    const stream = (whole) => (response) =>
      hasCrashed ? response.end(whole) : response.write("one ");
    const { server, open, service } = await startKillable(
      onMessage(`
        const { body } = await fetch(url + "/" + input.text, { method: input.text === "post" ? "POST" : "GET" });
        const message = await ctx.sendMessage();
        try {
          for await (const part of body.pipeThrough(new TextDecoderStream())) await message.streamToken(part);
        } catch (error) { await message.streamToken(error.name); }`),
      { "/same": stream("one two"), "/changed": stream("uno dos"), "/post": stream("one two") },
    );
    const chats = ["same", "changed", "post"].map(open);
    const runIds = await Promise.all(chats.map((chat) => chat.send(chat.sessionId)));
    for (const chat of chats) await chat.logged("TEXT_DELTA");
    await server.kill();
    hasCrashed = true;
    await server.start();
    const runs = await Promise.all(chats.map((chat, index) => chat.completed(runIds[index])));
    expect(runs.flatMap(({ said }) => said)).toEqual([
      "one two",
      "one StreamInterruptedError",
      "one StreamInterruptedError",
    ]);
    expect(service.to("/post")).toHaveLength(1);
  });
});

it("expires a question and fires a timer whose time came while the server was down", async () => {
  const { server, open, hasPrinted } = await startKillable(
    onMessage(`
      const until = Date.now() + 700;
      await ctx.emit("waiting", until);
      await (input.text === "timer" ? sleep(700) : ctx.ask("Well?", { timeoutMs: 700 }).catch(() => {}));
      await post("/" + input.text);
      console.log(input.text);`),
  );
  const chats = ["timer", "question"].map(open);
  await Promise.all(chats.map((chat) => chat.send(chat.sessionId)));
  const waits = await Promise.all(chats.map((chat) => chat.logged("waiting")));
  await server.kill();
  await until(() => waits.every(({ payload }) => Date.now() > payload));
  await server.start();
  await hasPrinted("timer");
  await hasPrinted("question");
});

it("ends a turn that was stopped just before the kill as cancelled", async () => {
  const { server, chat, requested } = await startKillable(
    onMessage(`await approval(ctx).catch(() => sleep(200)); await post("/pay");`),
  );
  const runId = await chat.send("go");
  await chat.logged("PERMISSION_REQUEST");
  await chat.stop();
  await server.crash();
  expect((await chat.ended(runId)).outcome).toBe("cancelled");
  expect(requested()).toEqual([]);
});

it("finishes an open turn of an agent that the restart left out, and names it to its queue", async () => {
  const { server, chat, service } = await startKillable(onMessage(`await fetch(url + "/hold");`));
  const [open, queued] = [await chat.send("one"), await chat.send("two")];
  await service.received("/hold");
  await server.kill();
  service.release();
  await server.start(agentFolder(onMessage(""), { id: "other" }));
  const other = conversation(server, { agentId: "other" });
  await other.completed(open);
  expect((await other.ended(queued)).outcome).toMatch(/"agent" is no longer/);
  await other.turn();
});

it("does not repeat the writes of an onInit that the kill cut short", async () => {
  const { server, chat, service, requested } = await startKillable(
    agentWith(`
      async onInit(ctx) {
        await ctx.sendMessage("starting " + (ctx.state.wakes = (ctx.state.wakes ?? 0) + 1));
        await post("/register");
        await fetch(url + "/hold");
      }
      async onMessage(ctx) { await ctx.sendMessage("started " + ctx.state.wakes); }`),
  );
  const runId = await chat.send("go");
  await service.received("/hold");
  await server.kill();
  service.release();
  await server.start();
  expect((await chat.completed(runId)).said).toEqual(["starting 1", "started 1"]);
  expect(requested()).toEqual(["GET /hold", "GET /hold", "POST /register"]);
});

it("replays the ticks of an interval from onInit, which changes state and emits", async () => {
  const { chat, crashAndAnswer } = await startKillable(
    agentWith(`
      onInit(ctx) { setInterval(() => ctx.emit("tick", ctx.state.ticks = (ctx.state.ticks ?? 0) + 1), 10); }
      async onMessage(ctx, { text }) { await sleep(35); if (text === "ask") await approval(ctx); }`),
  );
  await chat.turn("warm up");
  const runId = await chat.send("ask");
  await crashAndAnswer();
  await chat.completed(runId);
  const ticks = ofType(await chat.history(), "tick").map(({ payload }) => payload);
  expect(ticks).toEqual(ticks.map((_, index) => index + 1));
});

it("does not time out the read that refilled a cache, when it is replayed a second time", async () => {
  const { chat, server, service } = await startKillable(
    agentWith(`async onMessage(ctx, { text }) {
      const signal = () => AbortSignal.timeout(1000);
      this.rates ??= await fetch(url + "/rates", { signal: signal() }).then((response) => response.text());
      if (text === "warm up") return;
      await post("/order", { signal: signal() });
      await sleep(1000);
      await ctx.ask("Sure?");
      await approval(ctx);
    }`),
  );
  await chat.turn("warm up");
  const runId = await chat.send("pay");
  const question = await chat.logged("CLARIFICATION_REQUEST");
  await server.crash();
  await chat.respond(clarification(question, "yes"));
  const request = await chat.logged("PERMISSION_REQUEST");
  await server.crash();
  await chat.respond(permission(request, true));
  await chat.completed(runId);
  expect(service.to("/order")).toHaveLength(1);
});
