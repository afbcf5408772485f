import { USER_MESSAGE, eventTypeProblem } from "../protocol/contract.js";
import type { StateClass } from "../state/hydrate.js";
import type { Context, UntypedState } from "./context.js";
import type { AgentInput } from "./events.js";

/** What an agent's factory and constructor receive: `ctx.config` at the time of waking. */
export type AgentConfig = Readonly<Record<string, unknown>>;

export type Listener<State extends object = UntypedState, Data = UntypedState> = (
  ctx: Context<State>,
  data: Data,
) => unknown;

export interface ListenerTable {
  byType: Map<string, Listener[]>;
  onChange?: () => void;
}

/** A registered symbol, so that the runtime finds the table on any copy of this class. */
export const LISTENERS = Symbol.for("dormer.listeners");

/**
 * An agent written as lifecycle methods. Each conversation gets an instance of its own.
 * Fields last only until the instance sleeps; keep anything that matters in `ctx.state`.
 */
export abstract class BaseAgent<State extends object = UntypedState> {
  /** The class that gives `ctx.state` its defaults, version and shared keys. */
  static State?: StateClass;

  /** @internal */
  readonly [LISTENERS]: ListenerTable = { byType: new Map() };

  constructor(readonly config: AgentConfig = {}) {}

  /** Called on waking, once `ctx.state` is loaded. */
  onInit(_ctx: Context<State>): Promise<void> | void {}

  /** Called with each text from the user. */
  onMessage(_ctx: Context<State>, _input: AgentInput): Promise<void> | void {
    throw new Error("This agent does not take text. Give it an onMessage(ctx, input) method.");
  }

  /**
   * The main loop, started after `onInit`. It gets the inputs that no listener or `@OnEvent`
   * method takes. When it returns, the instance sleeps.
   */
  async run(ctx: Context<State>): Promise<void> {
    for await (const event of ctx.events()) {
      if (event.type === USER_MESSAGE) await this.onMessage(ctx, event.data as AgentInput);
    }
  }

  /** Called when the config of an awake instance changes, with the new values. */
  onConfigChange(_ctx: Context<State>, _changes: Record<string, unknown>): Promise<void> | void {}

  /** Called before the instance sleeps, never inside a turn. A crash skips it. */
  onShutdown(_ctx: Context<State>): Promise<void> | void {}

  /** Called after `lifecycle.idleTimeout` without input. Return `false` to stay awake. */
  onIdleTimeout(_ctx: Context<State>): Promise<boolean> | boolean {
    return true;
  }

  /** Hears events of this type at once, even in mid-turn. Returns a function that stops it. */
  on<Data = Record<string, unknown>>(type: string, listener: Listener<State, Data>): () => void {
    const problem = eventTypeProblem(type);
    if (problem) throw new TypeError(`this.on: ${problem}`);
    return addListener(this[LISTENERS], type, listener);
  }
}

/** Returns a function that removes it. */
export function addListener(table: ListenerTable, type: string, listener: Listener): () => void {
  const update = (listeners: Listener[]): void => {
    if (listeners.length > 0) table.byType.set(type, listeners);
    else table.byType.delete(type);
    table.onChange?.();
  };
  const current = (): Listener[] => table.byType.get(type) ?? [];
  update([...current(), listener]);
  return () => update(current().filter((other) => other !== listener));
}
