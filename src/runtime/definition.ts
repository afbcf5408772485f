/** Turns an entry file's default export, in either authoring style, into one shape. */
import { Hook } from "../protocol/contract.js";
import { type AgentConfig, BaseAgent, LISTENERS } from "../sdk/base-agent.js";
import { bindingsOf } from "../sdk/decorators.js";
import type { StateClass } from "../state/hydrate.js";

/** A class, or a function that returns an agent. */
export type AgentDefinition =
  (new (config: AgentConfig) => object) | ((config: AgentConfig) => object);

type Method = (...args: unknown[]) => unknown;

export interface Agent {
  /** The object itself, if it has the lifecycle methods. */
  base: BaseAgent | undefined;
  State: StateClass | undefined;
  onEvent: Map<string, Method>;
  onStart: Method[];
  onClose: Method[];
}

const HOW_TO_EXPORT =
  "Export, as the default, a class that extends BaseAgent or has @OnEvent methods, " +
  "or a function that returns an instance of one.";

export function instantiate(definition: AgentDefinition, config: AgentConfig): Agent {
  const object = construct(definition, config) as Record<PropertyKey, unknown>;
  const base = LISTENERS in object ? (object as unknown as BaseAgent) : undefined;

  const methodsByHandler = new Map<string, Set<PropertyKey>>();
  const bind = (handler: string, method: PropertyKey): void => {
    methodsByHandler.getOrInsert(handler, new Set()).add(method);
  };
  if (base) bind(Hook.start, "onInit");
  if (base) bind(Hook.close, "onShutdown");
  for (const [handler, method] of bindingsOf(object)) bind(handler, method);

  const State = (object.constructor as { State?: StateClass } | undefined)?.State;
  const agent: Agent = { base, State, onEvent: new Map(), onStart: [], onClose: [] };
  for (const [handler, names] of methodsByHandler) {
    const methods = [...names].map((name) => (object[name] as Method).bind(object));
    if (handler === Hook.start) agent.onStart = methods;
    else if (handler === Hook.close) agent.onClose = methods;
    else if (methods.length === 1) agent.onEvent.set(handler, methods[0]!);
    else {
      const list = [...names].map(String).join(" and ");
      throw new Error(`@OnEvent("${handler}") is on both ${list}. Keep one of them.`);
    }
  }
  if (!base && agent.onEvent.size === 0) {
    throw new TypeError(`The agent handles no events. ${HOW_TO_EXPORT}`);
  }
  return agent;
}

function construct(definition: AgentDefinition, config: AgentConfig): object {
  if (typeof definition !== "function") {
    throw new TypeError(`The default export is not a class or a function. ${HOW_TO_EXPORT}`);
  }
  // Only a class has a prototype that cannot be replaced.
  const isClass = Object.getOwnPropertyDescriptor(definition, "prototype")?.writable === false;
  const agent: unknown = isClass
    ? Reflect.construct(definition, [config])
    : Reflect.apply(definition, undefined, [config]);
  if (agent instanceof Promise) {
    throw new TypeError("The agent's factory is async. Do its waiting in onInit or @OnStart.");
  }
  if (typeof agent !== "object" || agent === null) {
    throw new TypeError(`The agent's factory returned ${String(agent)}. ${HOW_TO_EXPORT}`);
  }
  return agent;
}

export function hasCustomRun(agent: BaseAgent): boolean {
  return agent.run !== BaseAgent.prototype.run;
}
