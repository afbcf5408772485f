import { DeltaState, OnEvent, type AgentInput, type Context, type Event } from "dormer";

interface Catalog {
  items: { id: number; text: string }[];
}

class CatalogState extends DeltaState<Catalog> {
  static override shared = ["items"];

  protected defaults(): Catalog {
    return { items: [] };
  }
}

const TOKEN_EVERY_MS = 20;

function someText(length: number): string {
  let text = "";
  while (text.length < length) text += `${Math.random().toString(36).slice(2, 8)} `;
  return text.slice(0, length);
}

/** Does whatever a scenario needs. The bystander talks to it too, and so shares its processes. */
export default class Wide {
  static State = CatalogState;

  @OnEvent("user_message")
  async answer({ payload }: Event<AgentInput>, ctx: Context): Promise<void> {
    await ctx.sendMessage(`You sent ${payload.text.length} characters.`);
  }

  @OnEvent("pace")
  async pace(_event: Event, ctx: Context): Promise<void> {
    const message = await ctx.sendMessage();
    while (!ctx.signal.aborted) {
      await message.streamToken("word ");
      await new Promise((resolve) => setTimeout(resolve, TOKEN_EVERY_MS));
    }
  }

  @OnEvent("compute")
  async compute({ payload: steps }: Event<number>, ctx: Context): Promise<void> {
    let sum = 0;
    for (let step = 0; step < steps; step++) sum += Math.sqrt(step);
    await ctx.sendMessage(String(sum));
  }

  @OnEvent("add_messages")
  async addMessages({ payload: count }: Event<number>, ctx: Context): Promise<void> {
    for (let index = 0; index < count; index++) await ctx.sendMessage(someText(100));
  }

  @OnEvent("read_history")
  async readHistory(_event: Event, ctx: Context): Promise<void> {
    await ctx.history({ limit: 100 });
  }

  /** An item is 200 bytes of JSON. */
  @OnEvent("add_items")
  addItems({ payload: count }: Event<number>, { state }: Context<Catalog>): void {
    for (let index = 0; index < count; index++) {
      state.items.push({ id: state.items.length, text: someText(178) });
    }
  }

  @OnEvent("change_item")
  changeItem(_event: Event, { state }: Context<Catalog>): void {
    state.items[0].text = someText(178);
  }

  /** A row is 1 KB. */
  @OnEvent("add_rows")
  async addRows(
    { payload }: Event<{ alias?: string; count: number }>,
    ctx: Context,
  ): Promise<void> {
    const { alias = "data", count } = payload;
    await ctx.cubby(alias).exec(
      `WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < ?)
       INSERT INTO rows (text) SELECT hex(randomblob(500)) FROM counter`,
      [count],
    );
  }

  @OnEvent("read_file")
  async readFile({ payload: id }: Event<string>, ctx: Context): Promise<void> {
    await ctx.files.read(id);
  }

  @OnEvent("write_file")
  async writeFile({ payload: bytes }: Event<number>, ctx: Context): Promise<void> {
    await ctx.files.write("made.bin", new Uint8Array(bytes).fill(1));
  }
}
