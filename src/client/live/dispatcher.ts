/** Calls an application's handlers: in order, one at a time, and whatever any of them throws. */
import { wrapError, type AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";

export interface Subscription {
  dispose(): void;
}

interface Registration {
  /** Without one, it hears every event. */
  type: string | undefined;
  handler: (event: AgentEvent) => unknown;
}

export class Dispatcher {
  readonly #registrations = new Set<Registration>();
  /** Whom each type reaches, worked out when handlers change so that an event takes one look-up. */
  readonly #byType = new Map<string | undefined, Registration[]>();
  /** The events behind a handler that has not finished. */
  readonly #queue = new Set<AgentEvent>();
  #isWaiting = false;

  constructor(private readonly report: (error: AgentError) => void) {}

  on(type: string | undefined, handler: (event: AgentEvent) => unknown): Subscription {
    const registration = { type, handler };
    this.#registrations.add(registration);
    this.#byType.clear();
    return {
      dispose: () => {
        this.#registrations.delete(registration);
        this.#byType.clear();
      },
    };
  }

  /** Synchronous handlers have run by the time this returns, unless an earlier one is waiting. */
  dispatch(event: AgentEvent): void {
    if (this.#isWaiting) {
      this.#queue.add(event);
      return;
    }
    const unfinished = this.#deliver(event);
    if (unfinished) void this.#drainAfter(unfinished);
  }

  /** Takes back an event that no handler has heard yet. */
  withdraw(event: AgentEvent): void {
    this.#queue.delete(event);
  }

  async #drainAfter(first: Promise<void>): Promise<void> {
    this.#isWaiting = true;
    await first;
    for (const event of this.#queue) {
      this.#queue.delete(event);
      const unfinished = this.#deliver(event);
      if (unfinished) await unfinished;
    }
    this.#isWaiting = false;
  }

  /** Returns a promise only if a handler did. */
  #deliver(
    event: AgentEvent,
    audience = this.#audienceOf(event.type),
    from = 0,
  ): Promise<void> | undefined {
    for (let index = from; index < audience.length; index++) {
      const registration = audience[index]!;
      if (!this.#registrations.has(registration)) continue;
      try {
        const result = registration.handler(event) as Partial<PromiseLike<unknown>> | undefined;
        if (typeof result?.then !== "function") continue;
        return Promise.resolve(result)
          .catch((error) => this.#fail(event, error))
          .then(() => this.#deliver(event, audience, index + 1));
      } catch (error) {
        this.#fail(event, error);
      }
    }
    return undefined;
  }

  #audienceOf(type: string): Registration[] {
    if (this.#byType.size === 0) {
      const all = [...this.#registrations];
      const forAny = all.filter((registration) => registration.type === undefined);
      for (const heard of new Set(all.map((registration) => registration.type))) {
        const typed = all.filter((registration) => registration.type === heard);
        this.#byType.set(heard, [...typed, ...forAny]);
      }
      this.#byType.set(undefined, forAny);
    }
    return this.#byType.get(type) ?? this.#byType.get(undefined)!;
  }

  #fail(event: AgentEvent, error: unknown): void {
    this.report(wrapError(`A handler of ${event.type} failed`, "HANDLER_ERROR", error));
  }
}
