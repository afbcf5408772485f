/** The ways of writing an agent as a class of lifecycle methods. */
import { BaseAgent, DeltaState } from "dormer";
import type { AgentConfig, AgentContext, AgentInput } from "dormer";

interface Trip {
  legs: number;
  stops: string[];
  vehicle: { kind: string; seats: number };
}

class TripState extends DeltaState<Trip> {
  static version = 3;
  static entityType = "trip";

  protected defaults(): Trip {
    return { legs: 0, stops: [], vehicle: { kind: "van", seats: 7 } };
  }
}

/** With no type argument, the state may be used in any way. */
class Planner extends BaseAgent {
  static State = TripState;

  async onInit(ctx: AgentContext): Promise<void> {
    this.on("detour", this.takeDetour.bind(this));
    console.debug(ctx.deltaState, ctx.config, ctx.configHistory);
  }

  async takeDetour(ctx: AgentContext, data: Record<string, unknown>) {
    ctx.state.stops.push(data.place);
  }

  async onMessage(ctx: AgentContext, request: AgentInput): Promise<void> {
    ctx.state.legs += 1;
    const units: string = ctx.getConfig("map.units", "km");
    const reply = await ctx.sendMessage("", "agent");
    await reply.streamToken(`To ${request.text}, `);
    await reply.streamToken(`in ${units}.`, { final: true });
    await ctx.emit("route", { name: "shortest", arguments: { to: request.text } });
  }

  async run(ctx: AgentContext): Promise<void> {
    for await (const event of ctx.events()) {
      console.debug(event.id, event.type, event.timestamp, event.source, event.data);
    }
  }

  async onConfigChange(_ctx: AgentContext, changes: Record<string, unknown>): Promise<void> {
    console.debug(changes);
  }

  async onShutdown(_ctx: AgentContext): Promise<void> {}

  async onIdleTimeout(ctx: AgentContext): Promise<boolean> {
    return ctx.state.legs === 0;
  }
}

export class TypedPlanner extends BaseAgent<Trip> {
  static State = TripState;

  onMessage(ctx: AgentContext<Trip>) {
    ctx.state.vehicle.seats -= 1;
    // @ts-expect-error A typed state refuses a value of the wrong type.
    ctx.state.legs = "two";
  }
}

export default (config: AgentConfig) => new Planner(config);
