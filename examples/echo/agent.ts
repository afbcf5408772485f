import { OnClose, OnEvent, OnStart } from "dormer";
import type { AgentInput, Context, Event, OnCloseReason } from "dormer";

export default class Echo {
  @OnStart
  wake() {
    console.info("Awake.");
  }

  @OnEvent("user_message")
  async echo(event: Event<AgentInput>, ctx: Context) {
    const { text } = event.payload;
    await ctx
      .cubby("history")
      .exec("INSERT INTO messages (text, ts) VALUES (?, ?)", [text, event.ts]);
    await ctx.sendMessage(`${ctx.settings.prefix} ${text}`);
    await ctx.publish("echoed", { characters: [...text].length });
  }

  @OnClose
  sleep(_ctx: Context, reason: OnCloseReason) {
    console.info(`Going to sleep: ${reason}.`);
  }
}
