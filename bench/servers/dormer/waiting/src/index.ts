import { BaseAgent, type AgentInput, type Context } from "dormer";

/** Leaves a turn open: waiting for permission, or streaming for a minute. */
export default class Waiting extends BaseAgent {
  override async onMessage(ctx: Context, { text }: AgentInput): Promise<void> {
    if (text === "ask") {
      await ctx.requestPermission({ name: "go on" });
      return;
    }
    const message = await ctx.sendMessage();
    for (let count = 0; count < 3000; count++) {
      await new Promise((resolve) => setTimeout(resolve, 20));
      await message.streamToken("word ");
    }
  }
}
