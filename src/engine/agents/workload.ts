/** How much an executor has in hand, and how far behind it is, as its messages show. */
import type { Clock } from "../../protocol/clock.js";
import type { FromExecutor, ToExecutor } from "../../protocol/executor-messages.js";
import { Line } from "../line.js";

export class Workload {
  readonly #line: Line;
  /** The instances that are in a handler. One that has yet to begin it has the time it was told to. */
  readonly #handlers = new Map<number, number | undefined>();

  constructor(clock: Clock) {
    this.#line = new Line(clock);
  }

  noteSent([kind, instance]: ToExecutor): void {
    if (kind !== "begin" && kind !== "drop") return;
    this.#forget(instance);
    if (kind === "begin") this.#handlers.set(instance, this.#line.join());
  }

  noteReceived([kind, instance]: FromExecutor): void {
    if (kind === "ended") return this.#forget(instance);
    const joinedAt = kind === "began" ? this.#handlers.get(instance) : undefined;
    if (joinedAt === undefined) return;
    this.#line.noteServed(joinedAt);
    this.#line.leave();
    this.#handlers.set(instance, undefined);
  }

  /** Each input that is `queued` ahead on the branch has to wait for the executor in turn. */
  requireRoom(queued: number): void {
    this.#line.requireRoom(this.#handlers.size * (queued + 1));
  }

  #forget(instance: number): void {
    if (this.#handlers.get(instance) !== undefined) this.#line.leave();
    this.#handlers.delete(instance);
  }
}
