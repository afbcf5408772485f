import { describe, expect, it } from "vitest";
import { z } from "zod";
import { BaseAgent, OnEvent } from "../../src/sdk/index.js";
import { testAgent } from "../../src/testing/index.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { replying, start } from "./support.js";

const NOTES = "CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)";

function withCubbies(...scopes) {
  const folder = writeFiles(scratchFolder(), { "sql/1-notes.sql": NOTES });
  const cubbies = scopes.map((scope) => ({ alias: scope, scope, migrations: "sql" }));
  return { folder, config: { cubbies } };
}

const texts = async (agent, alias) =>
  (await agent.query(alias, "SELECT text FROM notes ORDER BY id")).map(({ text }) => text);

const NoteTaker = replying(async (ctx, { text }) => {
  for (const alias of ["branch", "user", "agent"]) {
    await ctx.cubby(alias).exec("INSERT INTO notes (text) VALUES (?)", [text]);
  }
  ctx.state.last = text;
  const [{ count }] = await ctx.cubby("branch").query("SELECT count(*) AS count FROM notes");
  return `${count} notes`;
});

describe("testAgent", () => {
  it("keeps each scope of cubby for those who share it", async () => {
    const first = await start(NoteTaker, withCubbies("branch", "user", "agent"));
    const second = await first.session();
    const stranger = await first.session({ userId: "stranger" });
    await first.send("a");
    await second.send("b");
    await stranger.send("c");
    expect(await texts(first, "branch")).toEqual(["a"]);
    expect(await texts(first, "user")).toEqual(["a", "b"]);
    expect(await texts(stranger, "user")).toEqual(["c"]);
    expect(await texts(first, "agent")).toEqual(["a", "b", "c"]);
    await expect(first.query("branch", "DELETE FROM notes")).rejects.toThrow("This view reads");
  });

  it("rewinds messages, state and SQL together in a fork", async () => {
    const agent = await start(NoteTaker, withCubbies("branch", "user", "agent"));
    for (const text of ["a", "b", "c"]) await agent.send(text);
    const fork = await agent.fork(agent.messages[1].id);
    expect([fork.messages.length, fork.state, await texts(fork, "branch")]).toEqual([
      2,
      { last: "a" },
      ["a"],
    ]);

    const edited = await agent.edit(agent.messages[2].id, "B");
    expect(edited.messages.map(({ text }) => text)).toEqual(["a", "1 notes", "B", "2 notes"]);
    const again = await edited.regenerate(edited.messages[3].id);
    expect(await texts(again, "branch")).toEqual(["a", "B"]);
    expect(await texts(agent, "branch")).toEqual(["a", "b", "c"]);
    expect(await texts(agent, "user")).toEqual(["a", "b", "c", "B", "B"]);
  });

  it("makes each SQL write once, whichever commit a crash falls on", async () => {
    const { crashes, identical } = await testAgent(NoteTaker, {
      ...withCubbies("branch", "user", "agent"),
      async crashAtEveryCommit(agent) {
        await agent.send("a");
        await agent.send("b");
        await agent.edit(agent.messages[2].id, "B");
      },
    });
    expect(identical).toBe(crashes);
  });

  it("sends and reads files", async () => {
    const agent = await start(
      replying(async (ctx, { attachments: [file] }) => {
        const text = new TextDecoder().decode(await ctx.files.read(file));
        await (
          await ctx.sendMessage()
        ).attach(await ctx.files.write("loud.txt", text.toUpperCase()));
      }),
    );
    await agent.send("", { attachments: [{ name: "quiet.txt", data: "héllo" }] });
    expect(agent.files).toMatchObject([{ name: "quiet.txt" }, { contentType: "text/plain" }]);
    expect(new TextDecoder().decode(await agent.readFile(agent.files[1]))).toBe("HÉLLO");
  });

  it("fires schedules as the clock moves", async () => {
    class Reminder {
      @OnEvent("start") async start(_event, ctx) {
        await ctx.schedule("daily", { cron: "0 9 * * *", timeZone: "Asia/Tokyo" });
        await ctx.schedule("once", { in: "1h" }, { n: 1 });
      }
      @OnEvent("schedule") async due({ payload }, ctx) {
        await ctx.emit(payload.key, new Date().toISOString());
      }
    }
    const agent = await start(Reminder, { now: new Date("2030-01-01T12:00Z") });
    await agent.sendEvent("start");
    await agent.crash();
    await agent.advance("2d");
    expect(agent.published.map(({ type, payload }) => `${type} ${payload}`)).toEqual([
      "once 2030-01-01T13:00:00.000Z",
      "daily 2030-01-02T00:00:00.000Z",
      "daily 2030-01-03T00:00:00.000Z",
    ]);
    expect(agent.schedules).toMatchObject([{ key: "daily", at: new Date("2030-01-04T00:00Z") }]);
  });

  it("changes config, between turns and in the middle of one", async () => {
    class Tuned extends replying(async (ctx) => {
      await ctx.sendMessage(`${ctx.getConfig("voice.tone")} ${ctx.settings.key}`);
      await ctx.requestPermission({ name: "go" });
      return ctx.getConfig("voice.tone");
    }) {
      onConfigChange(ctx, changes) {
        return ctx.emit("changed", changes);
      }
    }
    const config = {
      config: { voice: { tone: "dry", pace: 1 } },
      settings: [{ key: "key", type: "secret" }],
    };
    const { crashes, identical, agent } = await testAgent(Tuned, {
      config,
      settings: { key: "k1" },
      async crashAtEveryCommit(agent) {
        await agent.send("a");
        await agent.configure({ voice: { tone: "warm" } });
        await agent.advance("1m");
        await agent.approve();
      },
    });
    expect(identical).toBe(crashes);
    expect(agent.lastTurn.text).toBe("dry k1\nwarm");
    expect(agent.published).toEqual([{ type: "changed", payload: { voice: { tone: "warm" } } }]);
  });

  it("runs several agents that publish to each other", async () => {
    class Billing extends BaseAgent {
      @OnEvent("opened") opened({ payload, from }, ctx) {
        (ctx.state.seen ??= []).push([from, ctx.caller.id, payload]);
      }
    }
    const events = {
      opened: { schema: z.object({ id: z.string(), priority: z.number().default(3) }) },
    };
    const { crashes, identical } = await testAgent(
      replying((ctx, { text }) => ctx.publish("opened", { id: text })),
      {
        config: { id: "triage" },
        others: [
          { agent: Billing, config: { id: "billing", subscribes: ["triage:opened"], events } },
        ],
        async crashAtEveryCommit(triage) {
          const billing = await triage.other("billing");
          await triage.send("t1");
          expect(billing.state.seen).toEqual([["agent", "triage", { id: "t1", priority: 3 }]]);
          await expect(billing.sendEvent("opened", { id: "x" })).rejects.toThrow(
            "only from other agents",
          );
        },
      },
    );
    expect(identical).toBe(crashes);
  });
});
