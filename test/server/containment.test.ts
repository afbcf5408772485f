import { describe, expect, it } from "vitest";
import { upstream } from "../support/upstream.js";
import { agentWith, start } from "./fixtures.js";

const LIMITS = { blockingMs: 1500, memoryMb: 64, outputBytes: 500_000 };
const PATIENT = { blockingMs: 20_000 };

/** Runs `fault` in one conversation, beside one that is in mid-turn and one that is idle. */
async function runBesideNeighbours(fault, limits = {}) {
  const service = await upstream();
  const source = agentWith(`
    async onMessage(ctx, { text }) {
      const message = await ctx.sendMessage("turn " + (ctx.state.turns = (ctx.state.turns ?? 0) + 1));
      if (text === "hold") await fetch("${service.url}/hold", { method: "POST" });
      if (text === "fault") { await fetch("${service.url}/before", { method: "POST" }); ${fault} }
      await message.streamToken(" done");
    }
    @OnClose closed(ctx, reason) { console.log(ctx.session.id, reason); }`);
  const started = await start(source, { ...service.allowed, limits: { ...LIMITS, ...limits } });
  const [bad, busy, idle] = ["bad", "busy", "idle"].map(started.open);
  await idle.turn();
  const busyId = await busy.send("hold");
  await service.received("/hold");

  const { outcome } = await bad.attempt("fault");
  service.release();
  expect((await busy.completed(busyId)).said).toEqual(["turn 1 done"]);
  for (const chat of [bad, busy, idle]) expect((await chat.turn()).said).toEqual(["turn 2 done"]);
  expect(service.requests.map(({ path }) => path)).toEqual(["/hold", "/before"]);
  return { ...started, outcome };
}

describe("a turn fails alone, with a clear reason, after", () => {
  it.each([
    ["an endless loop", `for (;;);`, /limits\.blockingMs/, {}],
    ["an endless chain of microtasks", `for (;;) await null;`, /limits\.blockingMs/, {}],
    [
      "a heap blow-up",
      `for (const all = []; ; ) all.push(new Array(100_000).fill(1.5));`,
      /limits\.memoryMb/,
      PATIENT,
    ],
  ])("%s, and its @OnClose hears that it failed", async (_name, fault, reason, limits) => {
    const { outcome, hasPrinted, printed } = await runBesideNeighbours(fault, limits);
    expect(outcome).toMatch(reason);
    await hasPrinted("bad failed");
    expect(printed().filter((line) => line.endsWith("failed"))).toHaveLength(1);
  });

  it.runIf(process.platform === "linux")("a blow-up of buffers", async () => {
    const fault = `for (const all = []; ; ) all.push(new Uint8Array(50_000_000));`;
    expect((await runBesideNeighbours(fault, PATIENT)).outcome).toMatch(/allocation|memoryMb/);
  });

  it.each([
    ["endless recursion", `(function again() { again(); })();`, /call stack/],
    ["an unhandled rejection", `Promise.reject(new Error("stray")); await sleep(20_000);`, /stray/],
    ["an unhandled rejection as its last act", `Promise.reject(new Error("stray"));`, /stray/],
    [
      "a timer that throws",
      `setTimeout(() => { throw new Error("stray"); }); await sleep(20_000);`,
      /stray/,
    ],
    [
      "a microtask that throws",
      `queueMicrotask(() => { throw new Error("stray"); }); await sleep(20_000);`,
      /stray/,
    ],
    ["a flood of tokens", `for (;;) await message.streamToken("flood ");`, /limits\.outputBytes/],
    ["a flood of events", `for (;;) await ctx.emit("flood");`, /limits\.outputBytes/],
    ["a flood of calls", `for (;;) await ctx.history();`, /limits\.outputBytes/],
    ["a flood of timers", `for (;;) setTimeout(() => {}, 60_000);`, /timers are pending/],
  ])("%s", async (_name, fault, reason) => {
    const { outcome } = await runBesideNeighbours(fault, { ...PATIENT, memoryMb: 256 });
    expect(outcome).toMatch(reason);
  });
});

it("cuts a console flood short, and says so", async () => {
  const flood = `for (let line = 0; line < 100_000; line++) console.log(line);`;
  const { outcome, printed } = await runBesideNeighbours(flood, {
    ...PATIENT,
    outputBytes: 2 ** 24,
  });
  expect(outcome).toBe("completed");
  expect(printed().length).toBeLessThan(20_000);
  expect(printed().at(-1)).toMatch(/lines .* dropped/);
});

it("serves neighbours while a turn spins on timers, until it is stopped", async () => {
  const { open } = await start(
    agentWith(`async onMessage(ctx, { text }) { while (text === "spin") await sleep(0); }`),
  );
  const runId = await open("bad").send("spin");
  await open("good").turn();
  await open("bad").stop();
  expect((await open("bad").ended(runId)).outcome).toBe("cancelled");
});

it.each([
  ["throws", `throw new Error("stray");`, /stray/],
  ["loops", `for (;;);`, /blockingMs/],
])("logs a timer that %s between turns, and the next turn works", async (_name, fault, reason) => {
  const { server, chat } = await start(
    agentWith(
      `onMessage(ctx, { text }) { if (text === "arm") setTimeout(() => { ${fault} }, 10); }`,
    ),
    { limits: LIMITS },
  );
  await chat.turn("arm");
  await expect.poll(() => server.logs[0]?.text).toMatch(reason);
  await chat.turn();
});

it("does not count waiting as blocking", async () => {
  const { chat } = await start(
    agentWith(`onMessage() { return sleep(2 * ${LIMITS.blockingMs}); }`),
    { limits: LIMITS },
  );
  expect((await chat.attempt("go")).outcome).toBe("completed");
});
