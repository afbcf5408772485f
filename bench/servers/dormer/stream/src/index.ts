import { BaseAgent, type Context } from "dormer";
import { TOKENS_PER_TURN, token } from "../../../../lib/spec.mjs";

export default class Stream extends BaseAgent {
  override async onMessage(ctx: Context): Promise<void> {
    const message = await ctx.sendMessage();
    for (let i = 0; i < TOKENS_PER_TURN; i++) await message.streamToken(token(i));
  }
}
