import { OnEvent, type AgentInput, type Context, type Event } from "dormer";

type CountingContext = Context<{ turns?: number }>;

/** The first word of a text says what to do. Each reply starts with the number of turns so far. */
export default class Soak {
  @OnEvent("user_message")
  async answer({ payload }: Event<AgentInput>, ctx: CountingContext): Promise<void> {
    ctx.state.turns = (ctx.state.turns ?? 0) + 1;
    const message = await ctx.sendMessage();
    await message.streamToken(`${ctx.state.turns}:`);
    for await (const text of reply(ctx, payload)) await message.streamToken(text);
  }

  @OnEvent("schedule")
  async remind({ payload }: Event<{ payload: string }>, ctx: Context): Promise<void> {
    await ctx.sendMessage(payload.payload);
  }
}

async function* reply(ctx: CountingContext, input: AgentInput): AsyncGenerator<string> {
  const { text, attachments } = input;
  switch (text.split(" ")[0]) {
    case "stream":
      for (const character of text) {
        await new Promise((resolve) => setTimeout(resolve, 20));
        yield character;
      }
      return;
    case "sql": {
      const notes = ctx.cubby("notes");
      await notes.exec("INSERT INTO notes (text) VALUES (?)", [text]);
      const [row] = await notes.query("SELECT count(*) AS count FROM notes");
      yield `${row.count} rows`;
      return;
    }
    case "file":
      yield `${(await ctx.files.read(attachments[0])).length} bytes`;
      return;
    case "ask":
      yield await ctx.ask("What shall I say?");
      return;
    case "schedule":
      await ctx.schedule("reminder", { in: 300 }, `reminder of ${text}`);
      return;
    default:
      yield text;
  }
}
