/** A sleeping turn is replayed to hear its Stop, and may need to read something on the way. */
import { expect, it } from "vitest";
import { BaseAgent } from "../../src/sdk/index.js";
import { start } from "./support.js";

const API = "https://api.example.com";
const options = { fetch: () => new Response("menu") };

class Asking extends BaseAgent {
  async onMessage(ctx, { text }) {
    await this.prepare(ctx);
    if (text === "ask") await ctx.ask("Go on?").catch(() => (ctx.state.wasStopped = true));
    ctx.state.turns = (ctx.state.turns ?? 0) + 1;
  }

  async prepare() {}
}

async function stopAsleep(Agent) {
  const agent = await start(Agent, options);
  await agent.send("warm up");
  await agent.send("ask");
  await agent.advance("1h");
  await agent.stop();
  return agent;
}

it("makes a read that a field had saved", async () => {
  const agent = await stopAsleep(
    class extends Asking {
      async prepare() {
        this.menu ??= await (await fetch(API)).text();
      }
    },
  );
  expect(agent.state.wasStopped).toBe(true);
});

it("makes a read that is new to its start", async () => {
  const agent = await stopAsleep(
    class extends Asking {
      async onInit(ctx) {
        await fetch(`${API}/${ctx.state.turns}`);
      }
    },
  );
  expect(agent.state.wasStopped).toBe(true);
});

it("makes no new write, and ends at once", async () => {
  const agent = await start(
    class extends Asking {
      async prepare() {
        this.token ??= await (await fetch(API, { method: "POST" })).text();
      }
    },
    options,
  );
  await agent.send("warm up");
  await agent.send("ask");
  await agent.advance("1h");
  const stoppedAt = agent.now;
  await agent.stop();
  expect(agent.fetches).toHaveLength(1);
  expect(agent.now).toEqual(stoppedAt);
});
