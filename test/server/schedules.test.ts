import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { BaseAgent, OnEvent } from "../../src/sdk/index.js";
import { serveKillable } from "../support/killable.js";
import { upstream } from "../support/upstream.js";
import { ofType } from "../support/wire.js";
import { start as startFake } from "../testing/support.js";
import { agentWith, start } from "./fixtures.js";

const set = (key, when, payload?) => ({ type: "set", payload: [key, when, payload] });

describe("on a real server", () => {
  async function scheduling(serveAgent?) {
    const service = await upstream();
    const source = agentWith(`
      @OnEvent("set") async set({ payload }, ctx) { await ctx.schedule(...payload); }
      @OnEvent("schedule") async due({ payload, from }, ctx) {
        await ctx.emit("fired", payload);
        await fetch("${service.url}/" + payload.key);
      }`);
    const started = await start(source, service.allowed, serveAgent);
    const fired = async () => ofType(await started.chat.history(), "fired").map((e) => e.payload);
    return { ...started, service, fired };
  }

  it("wakes the agent after a crash, with no client connected", async () => {
    const { server, chat, service, fired } = await scheduling(serveKillable);
    await chat.turn(set("far", { in: "400d" }));
    await chat.turn(set("soon", { in: 1500 }, { n: 1 }));
    await server.crash();
    await service.received("/soon");
    expect(await fired()).toEqual([{ key: "soon", payload: { n: 1 } }]);
  });

  it("merges the ticks that were missed while it was down", async () => {
    const { server, chat, service } = await scheduling();
    await chat.turn(set("tick", { cron: "* * * * * *" }));
    let before, backAt;
    await server.restart(async () => {
      before = service.to("/tick").length;
      await sleep(4000);
      backAt = Date.now();
    });
    await service.received("/tick", before + 4);
    // One tick for all that were missed, and then one for each new second.
    expect(Math.floor(Date.now() / 1000) - Math.floor(backAt / 1000)).toBeGreaterThanOrEqual(3);
  });

  it("takes no schedule input from a client, and ends a schedule with its session", async () => {
    const { server, chat, open, service } = await scheduling();
    expect((await chat.post("inputs", { type: "schedule", payload: {} })).status).toBe(403);
    await chat.turn(set("deleted", { in: 4000 }));
    await new AgentClient(server.url).deleteSession("s");
    await open("other").turn(set("later", { in: 4000 }));
    await service.received("/later");
    expect(service.to("/deleted")).toEqual([]);
  });
});

describe("on a fake clock", () => {
  class Reminder extends BaseAgent {
    async onMessage(ctx, { text }) {
      await ctx.ask("Ready?");
      if (text === "cancel") await ctx.sendMessage(String(await ctx.unschedule("k")));
    }
    @OnEvent("set") async set({ payload: [key, when, payload] }, ctx) {
      await ctx.schedule(key, when, payload);
    }
    @OnEvent("schedule") async due({ payload }, ctx) {
      await ctx.emit(
        "fired",
        `${new Date().toISOString().slice(5, 16)} ${payload.payload ?? ""}`.trim(),
      );
    }
  }

  async function reminder(now = "2030-01-01T00:00Z") {
    const agent = await startFake(Reminder, { now: new Date(now) });
    const schedule = (...args) => agent.sendEvent("set", args);
    const fired = () => agent.published.map(({ payload }) => payload);
    return { agent, schedule, fired };
  }

  it("fires each once, in order, and only the last that was set under a key", async () => {
    const { agent, schedule, fired } = await reminder();
    await schedule("a", { cron: "* * * * *" }, "replaced");
    await schedule("a", { in: "40d" }, "delay");
    await schedule("b", { at: "2030-01-02T09:00+02:00" }, "time");
    await schedule("c", { at: "2020-01-01T00:00Z" }, "past");
    await agent.advance("100d");
    expect(fired()).toEqual(["01-01T00:00 past", "01-02T07:00 time", "02-10T00:00 delay"]);
    expect(agent.schedules).toEqual([]);
  });

  it.each([
    ["keeps local time", "0 9 * * *", "03-09", ["03-09T14:00", "03-10T13:00", "03-11T13:00"]],
    ["fires a skipped time", "30 2 * * *", "03-09", ["03-09T07:30", "03-10T07:00", "03-11T06:30"]],
    [
      "fires a repeated time once",
      "30 1 * * *",
      "11-02",
      ["11-02T05:30", "11-03T05:30", "11-04T06:30"],
    ],
    ["fires a skipped time of several", "0 2,14 10 * *", "03-10", ["03-10T07:00", "03-10T18:00"]],
  ])("%s as the clocks change", async (_name, cron, day, expected) => {
    const { agent, schedule, fired } = await reminder(`2030-${day}T00:00Z`);
    await schedule("k", { cron, timeZone: "America/New_York" });
    await agent.advance("3d");
    expect(fired()).toEqual(expected);
  });

  it("merges the ticks that come during a turn, and drops them if it unschedules", async () => {
    const { agent, schedule, fired } = await reminder();
    await schedule("k", { cron: "0 * * * *" });
    for (const text of ["keep", "cancel"]) {
      await agent.send(text);
      await agent.advance("5h");
      await agent.answer("yes");
    }
    await agent.advance("5h");
    expect([fired(), agent.messages.at(-1).text]).toEqual([["01-01T05:00"], "true"]);
  });

  it("gives a fork none of them", async () => {
    const { agent, schedule, fired } = await reminder();
    await schedule("k", { in: "1h" });
    await agent.send("keep");
    await agent.answer("yes");
    const fork = await agent.fork(agent.messages[0].id);
    await agent.advance("2h");
    expect([fired(), fork.published]).toEqual([["01-01T01:00"], []]);
  });

  it.runIf(globalThis.Temporal)(
    "takes Temporal's exact times and durations, and no plain one",
    async () => {
      class Planner extends BaseAgent {
        async onMessage(ctx) {
          const morning = Temporal.PlainDateTime.from("2030-06-01T09:00");
          const zoned = morning.toZonedDateTime("Asia/Tokyo");
          await ctx.schedule("zoned", { at: zoned });
          await ctx.schedule("instant", { at: zoned.toInstant().add({ hours: 1 }) });
          await ctx.schedule("duration", { in: Temporal.Duration.from({ days: 200, hours: 2 }) });
          await ctx.schedule("plain", { at: morning });
        }
      }
      const agent = await startFake(Planner, { now: new Date("2030-01-01") });
      expect((await agent.send("plan")).error.message).toContain("needs a time zone");
      expect(agent.schedules).toMatchObject([
        { key: "zoned", at: new Date("2030-06-01T00:00Z") },
        { key: "instant", at: new Date("2030-06-01T01:00Z") },
        { key: "duration", at: new Date("2030-07-20T02:00Z") },
      ]);
    },
  );

  it("takes a leap day, and a zoned time as JSON writes it", async () => {
    const { agent, schedule } = await reminder();
    await schedule("k", { at: "2032-02-29T00:30:00+01:00[Europe/Berlin]" });
    expect(agent.schedules).toMatchObject([{ at: new Date("2032-02-28T23:30Z") }]);
  });

  it("refuses a time that it cannot be sure of, and keeps the schedule it had", async () => {
    const { agent, schedule } = await reminder();
    await schedule("k", { in: "1h" });
    const mistakes = [
      [{ at: null }, "takes one of"],
      [{ in: 1, cron: "* * * * *" }, "takes one of"],
      [{ at: "2030-06-01T09:00Z", timeZone: "Asia/Tokyo" }, "takes one of"],
      [{ at: "2030-06-01T09:00" }, "needs a time zone"],
      [{ at: "2030-06-01" }, 'needs a time zone, as in "2030-06-01T09:00Z"'],
      [{ at: "2030-02-30T09:00Z" }, "not a valid time"],
      [{ at: "2030-02-29T09:00+02:00" }, "not a valid time"],
      [{ at: "soon" }, "not a valid time"],
      [{ at: "01/02/2031" }, "not a valid time"],
      [{ at: "tomorrow at 9" }, "not a valid time"],
      [{ in: -1 }, '"in"'],
      [{ cron: "daily" }, "is not valid"],
      [{ cron: "0 9 * * *", timeZone: "Mars/Base" }, "is an IANA name"],
      [{ cron: "2030-06-01T09:00:00" }, "as { at }"],
      [{ cron: "0 0 30 2 *" }, "never comes due"],
      [{ in: 1 }, "bytes at most", "x".repeat(70_000)],
    ];
    for (const [when, message, payload] of mistakes) {
      expect((await schedule("k", when, payload)).error?.message).toContain(message);
    }
    expect(agent.schedules).toMatchObject([{ at: new Date("2030-01-01T01:00Z") }]);
  });
});
