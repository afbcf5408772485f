import { describe, expect, it } from "vitest";
import { BaseAgent } from "../../src/sdk/index.js";
import { testAgent } from "../../src/testing/index.js";
import { replying, sleep } from "./support.js";

const API = "https://api.example.com";
const post = (path, body = "") =>
  fetch(API + path, { method: "POST", body, headers: { "Idempotency-Key": crypto.randomUUID() } });
const options = { fetch: async (request) => new Response(`<${new URL(request.url).pathname}>`) };

async function prove(Agent, scenario, more = {}) {
  const report = await testAgent(Agent, { ...options, ...more, crashAtEveryCommit: scenario });
  expect(report.crashes).toBeGreaterThan(1);
  return report;
}

async function expectIdentical(Agent, scenario, more = {}) {
  const { crashes, identical, agent } = await prove(Agent, scenario, more);
  expect(identical).toBe(crashes);
  return agent;
}

const sendAndApprove = async (agent) => {
  await agent.send("go");
  await agent.approve();
};

describe("a crash at any commit changes nothing", () => {
  it("for streamed text, state, time and random values", async () => {
    const agent = await expectIdentical(
      replying(async (ctx) => {
        const message = await ctx.sendMessage();
        for (let n = 0; n < 4; n++) {
          await sleep(30);
          ctx.state.status = n % 2 ? "odd" : "even";
          (ctx.state.seen ??= []).push(`${Date.now()} ${Math.random()}`);
          await message.streamToken(`${n}`);
          await ctx.emit("tick", {});
        }
      }),
      async (agent) => {
        await agent.send("one");
        await agent.send("two");
      },
    );
    expect(agent.state.seen).toHaveLength(8);
  });

  it.each(["OPTIONS", "PUT"])("for %s, which is sent again", async (method) => {
    await expectIdentical(
      replying(async () => (await fetch(API, { method })).text()),
      (agent) => agent.send("go"),
    );
  });

  it("for requests and questions in parallel", async () => {
    const agent = await expectIdentical(
      replying(async (ctx) => {
        const [a, b, view, { approved }] = await Promise.all([
          post("/a").then((response) => response.text()),
          fetch(`${API}/b`).then((response) => response.text()),
          ctx.callClientTool("view"),
          ctx.requestPermission({ name: "finish" }),
        ]);
        return `${a}${b} ${view} ${approved}`;
      }),
      sendAndApprove,
      { tools: { view: () => "chat" } },
    );
    expect(agent.lastTurn.text).toBe("</a></b> chat true");
  });

  it("for a race that a timer wins", async () => {
    const agent = await expectIdentical(
      replying(async (ctx) => {
        const winner = await Promise.race([ctx.ask("Quick?"), sleep(60_000).then(() => "timer")]);
        await post("/winner", winner);
        return winner;
      }),
      async (agent) => {
        await agent.send("go");
        await agent.advance("2m");
      },
    );
    expect(agent.lastTurn).toMatchObject({ status: "completed", text: "timer" });
  });

  it("for a listener and a custom run loop", async () => {
    class Steered extends BaseAgent {
      onInit() {
        this.on("steer", (ctx, { hint }) => (ctx.state.hints ??= []).push(hint));
      }
      async run(ctx) {
        for await (const event of ctx.events()) {
          await ctx.requestPermission({ name: event.data.text });
          await ctx.sendMessage(ctx.state.hints.join());
        }
      }
    }
    const agent = await expectIdentical(Steered, async (agent) => {
      await agent.send("go");
      await agent.sendEvent("steer", { hint: "left" });
      await agent.advance("1h");
      await agent.sendEvent("steer", { hint: "right" });
      await agent.approve();
    });
    expect(agent.lastTurn.text).toBe("left,right");
  });

  it("for a cache in an instance field", async () => {
    const Cached = replying(async function (ctx) {
      this.prices ??= await (await fetch(`${API}/prices`)).text();
      ctx.state.at = Date.now();
      await ctx.sendMessage(this.prices);
      await post("/order");
      await ctx.requestPermission({ name: "pay" });
    });
    await expectIdentical(Cached, async (agent) => {
      await sendAndApprove(agent);
      await agent.send("again");
      await agent.advance("1m");
      await agent.approve();
    });
  });

  it("for a Stop, with cleaning up after it", async () => {
    const agent = await expectIdentical(
      replying(async (ctx) => {
        try {
          await ctx.sendMessage("asking");
          await ctx.ask("Well?");
        } finally {
          ctx.state.aborted = ctx.signal.aborted;
        }
      }),
      async (agent) => {
        await agent.send("go");
        await agent.advance("1m");
        await agent.stop();
      },
    );
    expect(agent.state).toEqual({ aborted: true });
  });
});

describe("the comparison", () => {
  it("counts the crashes that leave a plain POST in doubt", async () => {
    const report = await prove(
      replying(async (ctx) => {
        await fetch(API, { method: "POST" });
        await ctx.requestPermission({ name: "next" });
      }),
      sendAndApprove,
    );
    expect(report.inDoubt).toBeGreaterThan(0);
    expect(report.identical).toBe(report.crashes - report.inDoubt);
  });

  it("excuses a start with effects only when the crash fell between turns", async () => {
    class Greeter extends replying((ctx) =>
      ctx.requestPermission({ name: "a" }).then(() => "done"),
    ) {
      async onInit(ctx) {
        ctx.state.wakes = (ctx.state.wakes ?? 0) + 1;
        await post("/register", `${ctx.state.wakes}`);
        await ctx.sendMessage("hello");
      }
    }
    const oneTurn = await prove(Greeter, sendAndApprove);
    expect(oneTurn.wokeAgain).toBe(0);
    const twoTurns = await prove(Greeter, (agent) =>
      sendAndApprove(agent).then(() => sendAndApprove(agent)),
    );
    expect(twoTurns.wokeAgain).toBeGreaterThan(0);
    expect(twoTurns.identical).toBeGreaterThan(twoTurns.wokeAgain);
  });

  it("catches an agent that keeps what matters in a field", async () => {
    const Forgetful = replying(function () {
      return `${(this.turns = (this.turns ?? 0) + 1)}`;
    });
    const scenario = (agent) => agent.send("a").then(() => agent.send("b"));
    await expect(prove(Forgetful, scenario)).rejects.toThrow(
      /crash after commit 1 .* messages differed/,
    );
  });

  it("passes on a failure of the scenario itself", async () => {
    await expect(
      prove(
        replying(() => "hi"),
        (agent) => agent.approve(),
      ),
    ).rejects.toThrow("Nothing has been sent");
  });
});
