import { BaseAgent, type Context } from "dormer";
import { emitPaced } from "../../../../lib/spec.mjs";

export default class Paced extends BaseAgent {
  override async onMessage(ctx: Context): Promise<void> {
    const message = await ctx.sendMessage();
    await emitPaced((text: string) => message.streamToken(text));
  }
}
