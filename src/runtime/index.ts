/** `dormer/runtime`: what the build compiles into each bundle. Authors do not import it. */
import { type HandlerTable, Hook, type HostContext, USER_MESSAGE } from "../protocol/contract.js";
import { STEER } from "../protocol/models.js";
import { AgentRuntime } from "./agent-runtime.js";
import { type AgentDefinition, instantiate } from "./definition.js";

export type { AgentDefinition };

/** Makes one instance of the agent, and the table through which the host calls it. */
export function createHandlers(definition: AgentDefinition, context: HostContext): HandlerTable {
  const agent = instantiate(definition, context.config);
  const runtime = new AgentRuntime(agent, context);
  const handlers: HandlerTable = {
    [Hook.describe]: () => runtime.describe(),
    [Hook.start]: (event) => runtime.start(event),
    [Hook.hear]: (event) => runtime.hear(event),
    [Hook.stop]: () => runtime.invocation.stop(),
    [Hook.config]: (event) => runtime.reconfigure(event),
    [Hook.idle]: (event) => runtime.idle(event),
    [Hook.close]: (event) => runtime.close(event),
  };
  const types = [...agent.onEvent.keys(), ...(agent.base ? [Hook.other] : [])];
  if (types.includes(USER_MESSAGE) && Object.keys(context.models).length > 0) types.push(STEER);
  for (const type of types) handlers[type] = (event) => runtime.handle(event);
  return handlers;
}

export function registerHandlers(definition: AgentDefinition): void {
  const globals = globalThis as unknown as { context: HostContext; __handlers: HandlerTable };
  globals.__handlers = createHandlers(definition, globals.context);
}
