import { BaseAgent, type Context } from "dormer";

export default class Models extends BaseAgent {
  override async onMessage(ctx: Context): Promise<void> {
    await ctx.reply({ system: "Be brief." });
  }
}
