import { BaseAgent, DeltaState, type AgentContext, type AgentInput } from "dormer";

interface Memory {
  messages: number;
}

/** Each conversation has its own. It outlives reloads, restarts and crashes. */
class MemoryState extends DeltaState<Memory> {
  protected defaults(): Memory {
    return { messages: 0 };
  }
}

export default class Agent extends BaseAgent<Memory> {
  static State = MemoryState;

  async onMessage(ctx: AgentContext<Memory>, input: AgentInput) {
    ctx.state.messages += 1;

    const reply = await ctx.sendMessage(`Message ${ctx.state.messages}. `);
    await reply.streamToken(`You said: ${input.text}`, { final: true });
  }
}
