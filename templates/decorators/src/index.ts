import { DeltaState, OnEvent, OnStart, type AgentInput, type Context, type Event } from "dormer";

interface Memory {
  messages: number;
}

/** Each conversation has its own. It outlives reloads, restarts and crashes. */
class MemoryState extends DeltaState<Memory> {
  protected defaults(): Memory {
    return { messages: 0 };
  }
}

export default class Agent {
  static State = MemoryState;

  @OnStart
  wake(ctx: Context<Memory>) {
    console.info(`Awake, with ${ctx.state.messages} messages so far.`);
  }

  @OnEvent("user_message")
  async reply(event: Event<AgentInput>, ctx: Context<Memory>) {
    ctx.state.messages += 1;
    await ctx.sendMessage(`Message ${ctx.state.messages}. You said: ${event.payload.text}`);
  }
}
