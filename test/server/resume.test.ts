/** Each test kills a real server process while a turn is open. */
import { describe, expect, it } from "vitest";
import { agentFolder, onMessage } from "../support/server.js";
import { storedBytes } from "../support/stores.js";
import { clarification, conversation, ofType, permission, until } from "../support/wire.js";
import { agentWith, report } from "./fixtures.js";
import { startKillable } from "./killable-agent.js";

// Node can be built without Temporal.
it.runIf(globalThis.Temporal)("replays the same Temporal.Now, which agrees with Date", async () => {
  const { chat, crashAndAnswer } = await startKillable(
    onMessage(`
      const { Now } = Temporal;
      const times = [Now.zonedDateTimeISO(), Now.plainTimeISO("Asia/Tokyo"), Now.plainDateTimeISO()];
      const sample = [Now.instant().epochMilliseconds - Date.now(), ...times.map(String)];
      await ctx.emit("sample", sample);
      await approval(ctx);
      await ctx.emit("sample", sample);`),
  );
  const runId = await chat.send("go");
  await chat.logged("PERMISSION_REQUEST");
  await crashAndAnswer();
  const [before, after] = (await chat.completed(runId)).emitted;
  expect(before[0]).toBe(0);
  expect(after).toEqual(before);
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
    expect.soft(outcome).toMatch(paths[chat.sessionId][1]);
    await chat.turn("warm up");
  }
  expect(requested()).toEqual(["POST /warm"]);
});

it("gives a cached read its own response, not that of one with other headers", async () => {
  const { chat, crashAndAnswer, service } = await startKillable(
    onMessage(`
      const me = (account) => fetch(url + "/me", { headers: { account, trace: crypto.randomUUID() } }).then((r) => r.text());
      this.shop ??= await me("shop");
      if (input.text === "warm up") return;
      const user = await me("ada");
      await approval(ctx);
      await ctx.emit("seen", [this.shop, user]);`),
    { "/me": (response, { headers }) => response.end(headers.account) },
  );
  await chat.turn("warm up");
  const runId = await chat.send("go");
  await crashAndAnswer();
  expect((await chat.completed(runId)).emitted).toEqual([["shop", "ada"]]);
  expect(service.to("/me").map(({ headers }) => headers.account)).toEqual(["shop", "ada", "shop"]);
});

it("does not read again for a token that only the replay has", async () => {
  const { chat, crashAndAnswer, service } = await startKillable(
    onMessage(`
      this.token ??= await fetch(url + "/token").then((response) => response.text());
      const headers = { token: this.token, trace: crypto.randomUUID() };
      await ctx.emit("balance", await fetch(url + "/balance", { headers }).then((r) => r.text()));
      if (input.text === "go") await approval(ctx);`),
    Object.fromEntries(
      ["/token", "/balance"].map((path) => [path, (response) => response.end(`${Math.random()}`)]),
    ),
  );
  await chat.turn("warm up");
  const runId = await chat.send("go");
  await crashAndAnswer();
  await chat.completed(runId);
  expect([service.to("/token").length, service.to("/balance").length]).toEqual([2, 2]);
});

describe("a request that a kill cuts off", () => {
  it.each([
    ["Math.random()", 2],
    ["crypto.randomUUID()", 1],
  ])("is never sent under a second key, though a cached read calls %s", async (draw, sendings) => {
    const { server, chat, service } = await startKillable(
      onMessage(`
        this.cached ??= await fetch(url + "/models", { headers: { trace: ${draw} } }).then(() => true);
        if (input.text === "warm up") return;
        const headers = { "Idempotency-Key": crypto.randomUUID() };
        ${report(`post("/hold-order", { headers }).then(() => "sent", (error) => error.name)`)}`),
    );
    await chat.turn("warm up");
    const runId = await chat.send("go");
    const { headers } = await service.received("/hold-order");
    await server.kill();
    service.release();
    await server.start();
    const { emitted } = await chat.completed(runId);
    expect(emitted).toEqual([sendings === 2 ? "sent" : "OutcomeUnknownError"]);
    const keys = service.to("/hold-order").map((request) => request.headers["idempotency-key"]);
    expect(keys).toEqual(Array(sendings).fill(headers["idempotency-key"]));
  });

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
    const files = await storedBytes(server.data);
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
      const until = Date.now() + 3000;
      await ctx.emit("waiting", until);
      await (input.text === "timer" ? sleep(3000) : ctx.ask("Well?", { timeoutMs: 3000 }).catch(() => {}));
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

it("finishes an open turn of an agent that the restart left out, and keeps its queue for it", async () => {
  const { server, chat, service } = await startKillable(onMessage(`await fetch(url + "/hold");`));
  const [open, queued] = [await chat.send("one"), await chat.send("two")];
  await service.received("/hold");
  await server.kill();
  service.release();
  await server.start(agentFolder(onMessage(""), { id: "other" }));
  const other = conversation(server, { agentId: "other" });
  await other.completed(open);
  await server.kill();
  await server.start(agentFolder(onMessage("")));
  await chat.completed(queued);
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
      const signal = () => AbortSignal.timeout(3000);
      this.rates ??= await fetch(url + "/rates", { signal: signal() }).then((response) => response.text());
      if (text === "warm up") return;
      await post("/order", { signal: signal() });
      await sleep(3000);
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
