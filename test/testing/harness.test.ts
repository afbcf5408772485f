import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { BaseAgent, DeltaState, OnClose, OnEvent, OnStart } from "../../src/sdk/index.js";
import { testAgent } from "../../src/testing/index.js";
import { agentFolder, onMessage } from "../support/server.js";
import { replying, sleep, start } from "./support.js";

class Tally extends DeltaState<{ count: number; secret: string }> {
  static shared = ["count"];
  defaults() {
    return { count: 0, secret: "" };
  }
}

class Counter extends BaseAgent {
  static State = Tally;
  async onMessage(ctx, { text }) {
    ctx.state.count++;
    ctx.state.secret = text;
    console.info("got", text);
    await ctx.publish("counted", { count: ctx.state.count });
    await ctx.sendMessage(`${ctx.state.count}`);
  }
}

describe("testAgent", () => {
  it("shows messages, events, state and logs", async () => {
    const agent = await start(Counter);
    await agent.send("a");
    expect(await agent.send("b")).toMatchObject({
      status: "completed",
      text: "2",
      published: [{ type: "counted", payload: { count: 2 } }],
    });
    expect(agent.messages.map(({ role, text }) => `${role} ${text}`)).toEqual([
      "user a",
      "assistant 1",
      "user b",
      "assistant 2",
    ]);
    expect(agent.state).toEqual({ count: 2, secret: "b" });
    expect(agent.sharedState).toEqual({ count: 2 });
    expect(agent.logs).toEqual([
      { level: "info", text: "got a" },
      { level: "info", text: "got b" },
    ]);
  });

  it("runs a decorated agent through its lifecycle", async () => {
    class Pinged {
      @OnStart start() {}
      @OnEvent("ping") async ping(event, ctx) {
        await ctx.publish("pong", event.payload);
        if (event.payload.last) await ctx.close();
      }
      @OnClose async close(ctx, reason) {
        await ctx.emit("closed", reason);
      }
    }
    const agent = await start(Pinged, { config: { lifecycle: { idleTimeout: "1m" } } });
    await agent.sendEvent("ping", { n: 1 });
    await agent.advance("59s");
    expect(agent.lifecycle).toEqual(["start"]);
    await agent.advance("1s");
    await agent.sendEvent("ping", { last: true });
    expect(agent.lifecycle).toEqual([
      "start",
      "close:idle_timeout",
      "start",
      "close:closed_by_agent",
    ]);
    expect(agent.published.at(-1)).toEqual({ type: "closed", payload: "closed_by_agent" });
    await expect(agent.send("text")).rejects.toThrow('no handler for "user_message"');
  });

  it("builds and runs a folder, with stack traces at its own lines", async () => {
    const agent = await start(agentFolder(onMessage("\nthrow new Error(typeof process);")));
    expect((await agent.send("x")).error).toEqual({ type: "Error", message: "undefined" });
    expect(agent.logs[0].text).toContain("src/index.ts:2:");
  });

  it("logs the errors behind an error, and shows a client only the outer one", async () => {
    const body = `
      using lock = { [Symbol.dispose]() { throw new Error("on disposal"); } };
      const inner = new AggregateError([new Error("first cause")]);
      throw (inner.cause = new Error("in the block", { cause: inner }));`;
    const agent = await start(agentFolder(onMessage(body)));
    expect(JSON.stringify((await agent.send("x")).error)).not.toContain("first cause");
    for (const message of ["on disposal", "in the block", "first cause"]) {
      expect(agent.logs[0].text.split(`Caused by: Error: ${message}`)).toHaveLength(2);
    }
  });

  it("gives the agent the fake clock and seeded randomness, and the test the real ones", async () => {
    const Agent = replying(
      () => `${new Date().toISOString()} ${crypto.randomUUID()} ${Math.random()}`,
    );
    const options = { now: new Date("2031-05-06T07:08:09Z"), seed: 1 };
    const texts = [];
    for (const seed of [1, 1, 2])
      texts.push((await (await start(Agent, { ...options, seed })).send("x")).text);
    expect(texts[0]).toMatch(/^2031-05-06T07:08:09.000Z [\da-f-]{36} 0\.\d+$/);
    expect(texts[1]).toBe(texts[0]);
    expect(texts[2]).not.toBe(texts[0]);
    expect(new Date().getFullYear()).not.toBe(2031);
  });

  it.runIf(globalThis.Temporal)("gives the agent the fake clock through Temporal too", async () => {
    const Agent = replying(() =>
      Temporal.Now.plainDateISO("Asia/Tokyo").add({ days: 1 }).toString(),
    );
    const agent = await start(Agent, { now: new Date("2031-05-06T20:00Z") });
    expect((await agent.send("x")).text).toBe("2031-05-08");
  });

  it("puts the real globals back when it is closed", async () => {
    const before = Object.getOwnPropertyDescriptor(globalThis, "Date");
    const agent = await testAgent(Counter);
    await agent.close();
    expect(Object.getOwnPropertyDescriptor(globalThis, "Date")).toEqual(before);
    await expect(agent.send("x")).rejects.toThrow("has been closed");
  });

  it("runs through short pauses, and waits at a long one until the clock is moved", async () => {
    const agent = await start(
      replying(async (ctx) => {
        const message = await ctx.sendMessage();
        for (const token of ["a", "b"]) await sleep(20).then(() => message.streamToken(token));
        await sleep(3_600_000);
        await message.streamToken("c");
      }),
    );
    expect(await agent.send("x")).toMatchObject({ status: "waiting", text: "ab" });
    await agent.advance("59m");
    expect(agent.lastTurn).toMatchObject({ status: "waiting", text: "ab" });
    await agent.advance("1m");
    expect(agent.lastTurn).toMatchObject({ status: "completed", text: "abc" });
    expect(agent.lifecycle).toEqual(["start", "resume"]);
  });

  it("stops a turn in mid-reply", async () => {
    const agent = await start(
      replying(async (ctx) => {
        await ctx.sendMessage("half");
        await sleep(500);
      }),
      { skipWaitsUnderMs: 0 },
    );
    await agent.send("x");
    expect((await agent.send("y")).status).toBe("queued");
    expect(await agent.stop()).toMatchObject({
      status: "cancelled",
      messages: [{ text: "half", status: "stopped" }],
    });
  });

  it("answers questions, across a crash and days of waiting", async () => {
    const agent = await start(
      replying(async (ctx) => {
        const name = await ctx.ask("Name?");
        const first = await ctx.requestPermission({ name: "greet" });
        const second = await ctx.requestPermission({ name: "shout" });
        return `${name} ${first.approved} ${second.reason}`;
      }),
    );
    expect((await agent.send("x")).requests).toMatchObject([{ question: "Name?" }]);
    expect(() => agent.approve()).toThrow("no open permission");
    await agent.crash();
    await agent.answer("Sam");
    await agent.advance("6d");
    await agent.approve();
    expect((await agent.deny({ reason: "too loud" })).text).toBe("Sam true too loud");
  });

  it("decides reviews", async () => {
    class Refunds {
      @OnEvent("refund") async refund(_event, ctx) {
        await ctx.requestReview({ role: "finance", name: "refund", arguments: { cents: 5 } });
      }
      @OnEvent("review") async review({ payload }, ctx) {
        await ctx.sendMessage(`${payload.arguments.cents} ${payload.approved}`);
      }
    }
    const agent = await start(Refunds);
    await agent.sendEvent("refund");
    expect(agent.reviews).toMatchObject([{ role: "finance" }]);
    expect((await agent.decide({ approved: true })).text).toBe("5 true");
    expect(agent.reviews).toEqual([]);
  });

  it("stands in for client tools and fetch", async () => {
    const agent = await start(
      replying(async (ctx) => {
        const view = await ctx.callClientTool("view", { detail: true });
        const response = await fetch("https://api.example.com/a", {
          method: "POST",
          body: view.page,
        });
        return response.text();
      }),
      {
        tools: { view: async (request) => ({ page: `page ${request.arguments.detail}` }) },
        fetch: async (request) => new Response(`${await request.text()}!`),
      },
    );
    expect((await agent.send("x")).text).toBe("page true!");
    expect(agent.fetches).toMatchObject([{ method: "POST", body: "page true" }]);
  });

  it("makes no real request, and honours the config's allow list", async () => {
    const Agent = replying(async () => (await fetch("https://api.example.com/")).text());
    expect((await (await start(Agent)).send("x")).error.message).toContain("give it a `fetch`");
    const strict = await start(Agent, { config: {}, fetch: () => new Response("reached") });
    expect((await strict.send("x")).error.message).toContain("fetch.allow");
  });

  it("crashes while a slow request is in flight", async () => {
    const agent = await start(
      replying(() =>
        fetch("https://a.example/", { method: "POST" }).then(
          () => "sent",
          (error) => error.name,
        ),
      ),
      { fetch: (_request, { wait }) => wait(5000).then(() => new Response()) },
    );
    expect((await agent.send("x")).status).toBe("waiting");
    await agent.crash();
    expect(agent.lastTurn.text).toBe("OutcomeUnknownError");
    expect(agent.fetches).toHaveLength(1);
  });

  it("fails the turn, and not the test run, on an unhandled rejection", async () => {
    const agent = await start(replying(() => void Promise.reject(new Error("stray"))));
    expect((await agent.send("x")).error.message).toBe("stray");
  });

  it("waits for Web Crypto", async () => {
    const digest = () => crypto.subtle.digest("SHA-256", new Uint8Array(2 ** 22));
    const agent = await start(replying(async () => `${(await digest()).byteLength}`));
    expect((await agent.send("x")).text).toBe("32");
  });

  it("waits for compression and for a blob's stream", async () => {
    const stream = () => new Blob(["a", "b"]).stream().pipeThrough(new CompressionStream("gzip"));
    const unpacked = () => stream().pipeThrough(new DecompressionStream("gzip"));
    const agent = await start(replying(() => new Response(unpacked()).text()));
    expect((await agent.send("x")).text).toBe("ab");
  });

  it("works under node:test, and lets the process end", async () => {
    const file = fileURLToPath(new URL("under-node-test.js", import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, ["--test-reporter=tap", file]);
    expect(stdout).toContain("# pass 1");
  });
});

describe("what an instance keeps in its fields", () => {
  it("can be a timer that a later turn waits for", async () => {
    const agent = await start(
      replying(async function () {
        await this.cooldown;
        this.cooldown = sleep(5000);
        return "done";
      }),
    );
    await agent.send("one");
    expect((await agent.send("two")).status).toBe("waiting");
    await agent.advance(5000);
    expect(agent.lastTurn.status).toBe("completed");
  });

  it("can be a part of the state that it set up as it started", async () => {
    class Lists extends BaseAgent {
      onInit(ctx) {
        this.items = ctx.state.items ??= [];
      }
      onMessage(_ctx, { text }) {
        this.items.push(text);
      }
    }
    const agent = await start(Lists);
    for (const text of ["a", "b"]) await agent.send(text);
    await agent.crash();
    await agent.send("c");
    expect(agent.state).toEqual({ items: ["a", "b", "c"] });
  });
});
