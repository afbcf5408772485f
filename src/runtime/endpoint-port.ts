import type { HostContext, Port } from "../protocol/contract.js";
import type { Call, Output } from "../protocol/effects.js";
import { type Outcome, reviveError } from "../protocol/errors.js";

/** Makes effects with `fetch`, on a host that offers `context.endpoints` but no port. */
export class EndpointPort implements Port {
  /** Each output waits for the one before it, as requests may overtake each other. */
  #last: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: HostContext) {}

  send(effect: Output): void {
    const body = JSON.stringify(effect);
    this.#last = this.#last.then(() => this.#post(this.context.endpoints.send, body));
  }

  call(effect: Call): Promise<unknown> {
    const body = JSON.stringify(effect);
    return this.#last.then(() => this.#post(this.context.endpoints.call, body));
  }

  defer(callback: () => void): void {
    queueMicrotask(callback);
  }

  async sent(): Promise<void> {
    await this.#last;
  }

  async #post(url: string, body: string): Promise<unknown> {
    const headers = { ...this.context.auth, "content-type": "application/json" };
    const response = await fetch(url, { method: "POST", headers, body });
    const outcome = (await response.json()) as Outcome;
    if (outcome.error) throw reviveError(outcome.error);
    return outcome.value;
  }
}
