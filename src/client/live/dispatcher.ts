/** Calls an application's handlers: in order, one at a time, and whatever any of them throws. */
import { wrapError, type AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";

export interface Subscription {
  dispose(): void;
}

type Handler = (event: AgentEvent) => unknown;

/** @internal */
interface Registration {
  /** Without one, it hears every event. */
  type: string | undefined;
  /** Gone once it is disposed. */
  handler: Handler | undefined;
}

/** @internal */
export class Dispatcher {
  /** The events that no handler has heard yet. Deleting one takes it back. */
  readonly queue = new Set<AgentEvent>();
  /** Replaced and never changed, so that a new handler does not hear the event in hand. */
  #registrations: Registration[] = [];
  #isBusy = false;

  constructor(private readonly report: (error: AgentError) => void) {}

  on(type: string | undefined, handler: Handler): Subscription {
    const registration: Registration = { type, handler };
    this.#registrations = [...this.#registrations, registration];
    return {
      dispose: () => {
        registration.handler = undefined;
        this.#registrations = this.#registrations.filter(({ handler }) => handler);
      },
    };
  }

  /** Synchronous handlers have run by the time this returns, unless an earlier one is waiting. */
  dispatch(event: AgentEvent): void {
    const { type } = event;
    if (this.#isBusy) this.queue.add(event);
    else if (this.#registrations.some((one) => (one.type ?? type) === type)) void this.#run(event);
  }

  async #run(first: AgentEvent): Promise<void> {
    this.#isBusy = true;
    for (const event of this.queue.add(first)) {
      this.queue.delete(event);
      const registrations = this.#registrations;
      for (const heard of [event.type, undefined]) {
        for (const { type, handler } of registrations) {
          if (type !== heard) continue;
          try {
            const result = handler?.(event) as Partial<Promise<unknown>> | undefined;
            if (result?.then) await (result as Promise<unknown>);
          } catch (error) {
            this.report(wrapError(`A handler of ${event.type} failed`, "HANDLER_ERROR", error));
          }
        }
      }
    }
    this.#isBusy = false;
  }
}
