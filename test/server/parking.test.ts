import { expect, it } from "vitest";
import { upstream } from "../support/upstream.js";
import { clarification, request } from "../support/wire.js";
import { agentWith, start } from "./fixtures.js";

// A field that an earlier turn set is gone once the instance has left memory.
const waiting = (service) =>
  agentWith(`
    onInit(ctx) {
      this.on("steer", (ctx, { to }) => ctx.emit("steered", to));
      if (ctx.session.id === "ticking") setInterval(() => {}, 200);
    }
    async onMessage(ctx, { text }) {
      if (text === "warm up") return void (this.memory = "kept");
      await fetch("${service.url}/" + ctx.session.id, { method: "POST" });
      const message = await ctx.sendMessage("before");
      const waits = {
        ask: () => ctx.ask("Well?"),
        deadline: () => ctx.ask("Well?", { timeoutMs: 4000 }),
        timer: () => sleep(3_600_000),
      };
      const outcome = await waits[text]().catch((error) => error.name);
      await ctx.emit("memory", this.memory ?? "released");
      await message.streamToken(" " + outcome, { final: true });
    }
    onShutdown() { console.log("shutdown"); }`);

it("a turn that only waits leaves memory, and comes back for whatever it waits for", async () => {
  const service = await upstream();
  const { server, open, printed } = await start(waiting(service), service.allowed);
  async function begin(sessionId, wait = "ask") {
    const chat = open(sessionId);
    await chat.turn("warm up");
    const runId = await chat.send(wait);
    const answer = async () =>
      chat.respond(clarification(await chat.logged("CLARIFICATION_REQUEST"), "yes"));
    return { chat, answer, ended: () => chat.ended(runId) };
  }
  const names = ["answered", "ticking", "stopped", "steered", "overtaken", "deleted"];
  const [answered, ticking, stopped, steered, overtaken] = await Promise.all(
    names.map((name) => begin(name)),
  );
  const timer = await begin("timer", "timer");
  const expired = await begin("expired", "deadline");
  const resumed = (ending) => ({
    outcome: "completed",
    said: [`before ${ending}`],
    emitted: ["released"],
  });

  expect(await expired.ended()).toMatchObject(resumed("RequestExpiredError"));
  expect(printed()).toEqual([]);

  for (const { chat, answer, ended } of [answered, ticking]) {
    await answer();
    expect.soft(await ended(), chat.sessionId).toMatchObject(resumed("yes"));
  }

  await Promise.all([stopped.chat.stop(), timer.chat.stop()]);
  const cancelled = { outcome: "cancelled", messages: [{ text: "before", status: "stopped" }] };
  expect(await stopped.ended()).toMatchObject({ ...cancelled, emitted: ["released"] });
  expect(await timer.ended()).toMatchObject(cancelled);
  await timer.chat.turn("warm up");

  await steered.chat.send({ type: "steer", payload: { to: "left" } });
  await steered.chat.logged("steered");
  await steered.answer();
  expect(await steered.ended()).toMatchObject({ ...resumed("yes"), emitted: ["left", "released"] });

  await overtaken.chat.turn("warm up");
  expect(await overtaken.ended()).toMatchObject(resumed("RequestCancelledError"));

  expect((await request(`${server.url}/sessions/deleted`, "DELETE")).status).toBe(204);
  const posted = service.requests.map(({ path }) => path.slice(1));
  expect(posted.sort()).toEqual([...names, "timer", "expired"].sort());
});
