import { type HostEvent, namesOfEvent } from "../protocol/contract.js";
import { type Listener, type ListenerTable, addListener } from "../sdk/base-agent.js";
import type { Effects } from "./effects.js";

/** Who hears events in mid-turn: those that `this.on` added, and a reply in progress. */
export class Listeners {
  readonly #table: ListenerTable;

  constructor(
    private readonly effects: Effects,
    agentsOwn: ListenerTable | undefined,
  ) {
    this.#table = agentsOwn ?? { byType: new Map() };
  }

  /** Keeps the server told of the types, from now on. */
  announce(): void {
    const table = this.#table;
    table.onChange = () => this.effects.send({ kind: "listen", types: [...table.byType.keys()] });
    if (table.byType.size > 0) table.onChange();
  }

  add(type: string, listener: Listener<object, unknown>): () => void {
    return addListener(this.#table, type, listener);
  }

  for(event: HostEvent): Listener[] | undefined {
    return findByName(this.#table.byType, event);
  }
}

export function findByName<Handler>(
  handlers: Map<string, Handler>,
  event: HostEvent,
): Handler | undefined {
  const name = namesOfEvent(event).find((candidate) => handlers.has(candidate));
  return name === undefined ? undefined : handlers.get(name);
}
