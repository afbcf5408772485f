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
  /** Those with a type first. Never changed, so a new handler does not hear the event in hand. */
  #registrations: Registration[] = [];
  #isWaiting = false;

  constructor(private readonly report: (error: AgentError) => void) {}

  on(type: string | undefined, handler: Handler): Subscription {
    const registration: Registration = { type, handler };
    const rank = ({ type }: Registration): number => (type === undefined ? 1 : 0);
    this.#registrations = [...this.#registrations, registration].sort((a, b) => rank(a) - rank(b));
    return {
      dispose: () => {
        registration.handler = undefined;
        this.#registrations = this.#registrations.filter(({ handler }) => handler);
      },
    };
  }

  /** Synchronous handlers have run by the time this returns, unless an earlier one is waiting. */
  dispatch(event: AgentEvent): void {
    if (this.#isWaiting) {
      this.queue.add(event);
      return;
    }
    const unfinished = this.#deliver(event);
    if (unfinished) void this.#drainAfter(unfinished);
  }

  async #drainAfter(first: Promise<void>): Promise<void> {
    this.#isWaiting = true;
    await first;
    for (const event of this.queue) {
      this.queue.delete(event);
      await this.#deliver(event);
    }
    this.#isWaiting = false;
  }

  /** Returns a promise only if a handler did. */
  #deliver(event: AgentEvent, registrations = this.#registrations): Promise<void> | undefined {
    const { type } = event;
    for (const registration of registrations) {
      if ((registration.type ?? type) !== type) continue;
      try {
        const result = registration.handler?.(event) as Partial<PromiseLike<unknown>> | undefined;
        if (!result?.then) continue;
        const rest = registrations.slice(registrations.indexOf(registration) + 1);
        return Promise.resolve(result)
          .catch((error) => this.#fail(event, error))
          .then(() => this.#deliver(event, rest));
      } catch (error) {
        this.#fail(event, error);
      }
    }
    return undefined;
  }

  #fail(event: AgentEvent, error: unknown): void {
    this.report(wrapError(`A handler of ${event.type} failed`, "HANDLER_ERROR", error));
  }
}
