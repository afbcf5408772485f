/** An instance's `setTimeout` and `setInterval`. Each firing is a delivery, so it can be replayed. */
import type { Deliveries, Wait } from "./deliveries.js";
import type { Scope } from "./scope.js";
import { SmallMap } from "./small-map.js";

const MAX_TIMERS = 10_000;

interface Timer extends Wait {
  id: number;
  delay: number;
  repeats: boolean;
  /** The scope that first set it. */
  owner: Scope;
}

export class Timers {
  readonly #pending = new SmallMap<number, Timer>();
  #lastId = 0;

  constructor(
    private readonly deliveries: Deliveries,
    private readonly currentScope: () => Scope,
  ) {}

  set(callback: unknown, requestedDelay: unknown, args: unknown[], repeats: boolean): number {
    if (typeof callback !== "function") throw new TypeError("A timer needs a function to call.");
    if (this.#pending.size >= MAX_TIMERS) {
      throw new RangeError(`More than ${MAX_TIMERS} timers are pending. Clear the unneeded ones.`);
    }
    const id = ++this.#lastId;
    const asked = Math.min(Math.ceil(Number(requestedDelay)) || 0, Number.MAX_SAFE_INTEGER);
    const delay = Math.max(asked, repeats ? 1 : 0);
    const deliver = (): void => {
      if (repeats) this.#arm(fields);
      else this.#pending.delete(id);
      Reflect.apply(callback, undefined, args);
    };
    const fields = { id, deliver, delay, repeats, owner: this.currentScope() };
    this.#arm(fields);
    return id;
  }

  clear(id: unknown): void {
    const timer = this.#pending.get(Number(id));
    if (!timer) return;
    this.#pending.delete(Number(id));
    this.deliveries.remove(timer);
  }

  isInheritedInterval(wait: Wait, scope: Scope): boolean {
    const { repeats, owner } = wait as Timer;
    return repeats && owner !== scope;
  }

  clearSetIn(scope: Scope): void {
    for (const { id, owner } of this.#pending.values()) {
      if (owner === scope) this.clear(id);
    }
  }

  /**
   * Names the timers that a new scope inherits by their delay alone. An interval from `onInit`
   * then has the same key in a replay, however often it had fired before the turn.
   */
  passTo(scope: Scope): void {
    if (this.#pending.size === 0) return;
    for (const timer of this.#pending.values()) this.deliveries.remove(timer);
    for (const timer of this.#pending.values()) {
      timer.key = scope.nextKey(`inherited${timer.delay}`);
      this.deliveries.add(timer);
    }
  }

  #arm({ id, deliver, delay, repeats, owner }: Omit<Timer, "kind" | "key" | "at">): void {
    const scope = this.currentScope();
    const key = scope.nextKey(`timer${delay}`);
    const timer: Timer = {
      kind: "timer",
      id,
      key,
      at: scope.now + delay,
      deliver,
      delay,
      repeats,
      owner,
    };
    this.#pending.set(id, timer);
    this.deliveries.add(timer);
  }
}
