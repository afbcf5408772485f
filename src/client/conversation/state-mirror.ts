/** Follows an agent's shared state through its deltas. */
import type { EventOf } from "../../protocol/events.js";
import type { JsonObject } from "../../protocol/json.js";
import { patched } from "../../protocol/patch.js";
import type { SharedState } from "../../protocol/resources.js";

const MAX_PENDING_DELTAS = 1000;

/**
 * @internal A snapshot copies each array and object that it changes, and those may be large. So deltas wait
 * until someone reads the state, and are then applied together.
 */
export class StateMirror {
  /** While stale, the state stays as it was, and deltas are kept for `load`. */
  isStale = false;
  #state: JsonObject = {};
  #loadedAt = 0;
  #pending: EventOf<"STATE_DELTA">[] = [];

  constructor(private readonly onStale: () => void) {}

  add(delta: EventOf<"STATE_DELTA">): void {
    if (!this.#isNew(delta) || delta.patch.length === 0) return;
    if (this.#pending.push(delta) >= MAX_PENDING_DELTAS) this.read();
  }

  read(): JsonObject {
    if (this.isStale || this.#pending.length === 0) return this.#state;
    const patch = this.#pending.splice(0).flatMap((delta) => delta.patch);
    try {
      this.#state = patched(this.#state, patch);
    } catch {
      this.markStale();
    }
    return this.#state;
  }

  markStale(): void {
    this.isStale = true;
    this.onStale();
  }

  load({ state, sequenceNumber }: SharedState): void {
    this.isStale = false;
    this.#state = state;
    this.#loadedAt = sequenceNumber;
    this.#pending = this.#pending.filter((delta) => this.#isNew(delta));
  }

  #isNew({ sequenceNumber = Infinity }: EventOf<"STATE_DELTA">): boolean {
    return sequenceNumber > this.#loadedAt;
  }
}
