import { BaseAgent, type AgentInput, type Context } from "dormer";

export default class Echo extends BaseAgent {
  override async onMessage(ctx: Context, { text }: AgentInput): Promise<void> {
    await ctx.sendMessage(text);
  }
}
