import { onTestFinished } from "vitest";
import { BaseAgent } from "../../src/sdk/index.js";
import { testAgent } from "../../src/testing/index.js";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function start(subject, options = {}) {
  const agent = await testAgent(subject, options);
  onTestFinished(() => agent.close());
  return agent;
}

/** An agent that runs `handler` on each text, and sends what it returns. */
export function replying(handler) {
  return class extends BaseAgent {
    async onMessage(ctx, input) {
      const reply = await handler.call(this, ctx, input);
      if (reply !== undefined) await ctx.sendMessage(reply);
    }
  };
}
