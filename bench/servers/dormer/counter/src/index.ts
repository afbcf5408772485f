import { BaseAgent, DeltaState, type AgentInput, type Context } from "dormer";

interface Tally {
  count: number;
  last: string;
}

class TallyState extends DeltaState<Tally> {
  protected defaults(): Tally {
    return { count: 0, last: "" };
  }
}

export default class Counter extends BaseAgent<Tally> {
  static override State = TallyState;

  override async onMessage(ctx: Context<Tally>, { text }: AgentInput): Promise<void> {
    ctx.state.count += 1;
    ctx.state.last = text;
    await ctx.sendMessage(String(ctx.state.count));
  }
}
