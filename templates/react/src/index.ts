import { BaseAgent, DeltaState, type AgentContext, type AgentInput } from "dormer";

/** The page imports this type, so both sides agree on the state. */
export interface Todos {
  items: string[];
}

class TodoState extends DeltaState<Todos> {
  /** The page may read these keys, and follows them as they change. */
  static shared = ["items"];

  protected defaults(): Todos {
    return { items: [] };
  }
}

export default class Agent extends BaseAgent<Todos> {
  static State = TodoState;

  async onMessage(ctx: AgentContext<Todos>, { text }: AgentInput) {
    if (text.trim().toLowerCase() === "clear") return this.clear(ctx);

    ctx.state.items.push(text);
    const reply = await ctx.sendMessage(`Added "${text}". `);
    await reply.streamToken('Say "clear" to start again.', { final: true });
  }

  private async clear(ctx: AgentContext<Todos>) {
    const { approved } = await ctx.requestPermission({
      name: "clear_list",
      description: "Delete everything on the list?",
    });
    if (approved) ctx.state.items = [];
    await ctx.sendMessage(approved ? "The list is empty." : "I kept the list.");
  }
}
