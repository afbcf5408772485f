/** A replay runs on a new instance, whose fields must come to what earlier turns had left in them. */
import { describe, expect, it } from "vitest";
import { BaseAgent } from "../../src/sdk/index.js";
import { serveKillable } from "../support/killable.js";
import { onMessage } from "../support/server.js";
import { clarification } from "../support/wire.js";
import { start as startFake } from "../testing/support.js";
import { start } from "./fixtures.js";

const CONFIG = { cubbies: [{ alias: "db" }] };

async function load(ctx) {
  const db = ctx.cubby("db");
  await db.batch(["CREATE TABLE IF NOT EXISTS notes (text)"]);
  return (await db.values("SELECT text FROM notes")).flat();
}

async function addAndAsk(notes, ctx, text) {
  await ctx.cubby("db").exec("INSERT INTO notes VALUES (?)", [text]);
  notes.push(text);
  if (text.endsWith("?")) await ctx.ask("Sure?");
  await ctx.sendMessage(notes.join());
}

class Eager extends BaseAgent {
  async onInit(ctx) {
    this.notes = await load(ctx);
  }
  onMessage(ctx, { text }) {
    return addAndAsk(this.notes, ctx, text);
  }
}

class Lazy extends BaseAgent {
  onInit(ctx) {
    return ctx.cubby("db").exec("CREATE TABLE IF NOT EXISTS notes (text)");
  }
  async onMessage(ctx, { text }) {
    this.notes ??= (await ctx.cubby("db").values("SELECT text FROM notes")).flat();
    await addAndAsk(this.notes, ctx, text);
  }
}

describe.each([
  ["a sleep", (agent) => agent.advance("1m")],
  ["a crash", (agent) => agent.crash()],
])("after %s", (_, interrupt) => {
  async function replyTo(agent, text) {
    await agent.send(text);
    await interrupt(agent);
    await agent.answer("yes");
    return agent.lastTurn.text;
  }

  it.each([Eager, Lazy])("a copy of a cubby is as the turn found it, in $name", async (Agent) => {
    const agent = await startFake(Agent, { config: CONFIG });
    for (const text of ["a", "b"]) await agent.send(text);
    expect(await replyTo(agent, "c?")).toBe("a,b,c?");
    expect(await replyTo(agent, "d?")).toBe("a,b,c?,d?");
    expect((await agent.send("e")).text).toBe("a,b,c?,d?,e");
  });

  it("a copy that is made after the turn's own write has that write, and no later one", async () => {
    class Late extends Lazy {
      async onMessage(ctx, { text }) {
        await ctx.cubby("db").exec("INSERT INTO notes VALUES ('first')");
        this.notes?.push("first");
        await super.onMessage(ctx, { text });
      }
    }
    const agent = await startFake(Late, { config: CONFIG });
    await agent.send("a");
    expect(await replyTo(agent, "b?")).toBe("first,a,first,b?");
  });

  it("a start that would now clean up does not undo the turn's writes", async () => {
    class Tidy extends BaseAgent {
      async onInit(ctx) {
        if ((await load(ctx)).length > 0) await ctx.cubby("db").exec("DELETE FROM notes");
      }
      async onMessage(ctx, { text }) {
        await ctx.cubby("db").exec("INSERT INTO notes VALUES (?)", [text]);
        if (text === "b") await ctx.ask("Sure?");
        await ctx.sendMessage((await load(ctx)).join());
      }
    }
    const agent = await startFake(Tidy, { config: CONFIG });
    await agent.send("a");
    expect(await replyTo(agent, "b")).toBe("a,b");
  });

  it.each([
    ["is not kept up to date", async (ctx) => (await load(ctx)).length],
    ["is random", (ctx) => load(ctx).then(() => ctx.cubby("db").values("SELECT random() % 1e9"))],
    [
      "counts the wakings",
      async (ctx) => {
        const { length } = await load(ctx);
        await ctx.cubby("db").exec("INSERT INTO notes VALUES (?)", [length]);
        return length;
      },
    ],
  ])("a field that %s has its first value, which the turn has shown", async (_, read) => {
    class Showing extends BaseAgent {
      async onInit(ctx) {
        this.value = `${await read(ctx)}`;
      }
      async onMessage(ctx, { text }) {
        await ctx.cubby("db").exec("INSERT INTO notes VALUES (?)", [text]);
        await ctx.sendMessage(this.value);
        if (text === "ask") await ctx.ask("Sure?");
      }
    }
    const agent = await startFake(Showing, { config: CONFIG });
    const { text } = await agent.send("a");
    expect([await replyTo(agent, "ask"), agent.lastTurn.status]).toEqual([text, "completed"]);
  });

  it("a start's reads do not pile up in the journal", async () => {
    const agent = await startFake(Eager, {
      config: { ...CONFIG, limits: { outputBytes: 100_000 } },
    });
    await agent.send("x".repeat(30_000));
    for (let turn = 0; turn < 10; turn++) await replyTo(agent, "?");
    expect(agent.lastTurn.status).toBe("completed");
  });

  it("a copy of the history is as the turn found it", async () => {
    class Counting extends BaseAgent {
      async onInit(ctx) {
        this.count = (await ctx.history()).length - 1;
      }
      async onMessage(ctx, { text }) {
        await ctx.sendMessage(`${this.count}`);
        if (text === "ask") await ctx.ask("Sure?");
        this.count += 2;
      }
    }
    const agent = await startFake(Counting);
    await agent.send("a");
    expect(await replyTo(agent, "ask")).toBe("2");
    expect((await agent.send("b")).text).toBe("4");
  });

  it("a start sees the state from before its own changes", async () => {
    class Greeter extends BaseAgent {
      onInit(ctx) {
        this.isNew = !ctx.state.wakings;
        ctx.state.wakings = (ctx.state.wakings ?? 0) + 1;
      }
      async onMessage(ctx) {
        await ctx.ask("Sure?");
        await ctx.sendMessage(`${this.isNew} ${ctx.state.wakings}`);
      }
    }
    expect(await replyTo(await startFake(Greeter), "go")).toBe("true 1");
  });
});

it("gives a replayed start the config that the turn began with", async () => {
  const source = `
    import { BaseAgent } from "dormer";
    export default class extends BaseAgent {
      onInit(ctx) { this.tone = ctx.config.tone; }
      onConfigChange(ctx) { this.tone = ctx.config.tone; }
      async onMessage(ctx, { text }) {
        if (text === "ask") await ctx.ask("Sure?");
        await ctx.sendMessage(this.tone);
      }
    }`;
  const { server, chat } = await start(source, { config: { tone: "dry" } }, serveKillable);
  await chat.turn();
  const body = JSON.stringify({ tone: "warm" });
  await fetch(`${server.url}/agents/agent/config`, { method: "PATCH", body });
  const runId = await chat.send("ask");
  const question = await chat.logged("CLARIFICATION_REQUEST");
  await server.crash();
  await chat.respond(clarification(question, "yes"));
  expect((await chat.completed(runId)).said).toEqual(["warm"]);
});

it.each(["queue", "reject", "interrupt"])(
  "takes a listener's events in order while it replays, under %s",
  async (whenBusy) => {
    const source = onMessage(`
      const heard = [];
      this.on("add", (_, payload) => void heard.push(payload));
      await ctx.ask("Done?");
      await ctx.emit("heard", heard);`);
    const { server, chat } = await start(source, { lifecycle: { whenBusy } }, serveKillable);
    const runId = await chat.send("go");
    const question = await chat.logged("CLARIFICATION_REQUEST");
    await server.crash();
    // The executor has yet to start, so these all arrive before the replay has added its listener.
    for (const payload of [1, 2, 3]) await chat.send({ type: "add", payload });
    await chat.respond(clarification(question, "yes"));
    expect((await chat.completed(runId)).emitted).toEqual([[1, 2, 3]]);
  },
);
