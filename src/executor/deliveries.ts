/**
 * Chooses what reaches an instance next. Live, that is whatever became ready first. On a replay it
 * is what the journal recorded, with room for reads that only one of the two attempts made.
 */
import type { ReplayPlan } from "../protocol/executor-messages.js";
import { SmallMap } from "./small-map.js";

export interface Wait {
  key: string;
  readonly kind: "call" | "timer" | "post";
  /** When it became ready or falls due. `Infinity` for a call without a result yet. */
  at: number;
  deliver(): void;
}

export interface Delivery {
  wait: Wait;
  /** The time to show, unless the clock must stand still. */
  now: number | undefined;
  recorded: boolean;
  /** It is new, but comes before recorded ones, so it must not get a place at the order's end. */
  isOutOfOrder?: boolean;
}

export class Deliveries {
  readonly #waits = new SmallMap<string, Wait>();
  /** The waits that have a time, earliest first. */
  readonly #timed: Wait[] = [];

  #order: ReplayPlan["delivered"] = [];
  #cursor = 0;
  /** Where each key that has not been delivered again is in `#order`. */
  #recorded = new Map<string, number>();
  /** Set while a replay is behind the log. New results and the real clock must then wait. */
  #known: Set<string> | undefined;

  get size(): number {
    return this.#waits.size;
  }

  get nextTime(): number {
    return this.#timed[0]?.at ?? Infinity;
  }

  all(): Wait[] {
    return this.#waits.values();
  }

  get(key: string): Wait | undefined {
    return this.#waits.get(key);
  }

  add(wait: Wait): void {
    this.#waits.set(wait.key, wait);
    if (wait.at === Infinity) return;
    const before = this.#timed.findLastIndex((other) => other.at <= wait.at);
    this.#timed.splice(before + 1, 0, wait);
  }

  remove(wait: Wait): void {
    if (this.#waits.get(wait.key) !== wait) return;
    this.#waits.delete(wait.key);
    if (wait.at !== Infinity) this.#timed.splice(this.#timed.indexOf(wait), 1);
  }

  follow(plan: ReplayPlan | undefined): void {
    if (!plan && this.#order.length === 0 && !this.#known) return;
    this.#order = plan?.delivered ?? [];
    this.#cursor = 0;
    this.#recorded = new Map(this.#order.map(([key], index) => [key, index]));
    this.#known = plan && new Set(plan.known);
  }

  caughtUp(): void {
    this.#known = undefined;
  }

  /** What to deliver now, if anything. It changes nothing until it is passed to `take`. */
  peek(now: number): Delivery | undefined {
    if (this.#recorded.size > 0 || this.#known) {
      const inOrder = this.#waits.get(this.#order[this.#cursor]?.[0] ?? "");
      const isNext = inOrder !== undefined && this.#recorded.has(inOrder.key);
      // A post is ready from the start, so it does not show that the code has come this far.
      if (isNext && inOrder.kind !== "post") return this.#again(inOrder);

      // The code may be waiting for a read that a cache answered last time.
      const newReads = this.#newReads();
      if (newReads.length > 0) {
        const wait = newReads.find((read) => read.at !== Infinity);
        const isOutOfOrder = this.#recorded.size > 0;
        return wait && { wait, now: undefined, recorded: false, isOutOfOrder };
      }

      const later = isNext ? inOrder : this.#earliestRecorded();
      if (later) return this.#again(later);
      this.caughtUp();
    }
    const wait = this.#timed[0];
    return wait && wait.at <= now ? { wait, now, recorded: false } : undefined;
  }

  take({ wait }: Delivery): void {
    this.remove(wait);
    const index = this.#recorded.get(wait.key);
    if (index === undefined) return;
    this.#recorded.delete(wait.key);
    this.#cursor = Math.max(this.#cursor, index + 1);
  }

  #again(wait: Wait): Delivery | undefined {
    if (wait.at === Infinity) return undefined;
    return { wait, now: this.#order[this.#recorded.get(wait.key)!]![1], recorded: true };
  }

  #newReads(): Wait[] {
    const known = this.#known;
    if (!known) return [];
    return this.all().filter(
      ({ kind, key }) => kind === "call" && !known.has(key) && !this.#recorded.has(key),
    );
  }

  #earliestRecorded(): Wait | undefined {
    let earliest: Wait | undefined;
    let earliestIndex = Infinity;
    for (const wait of this.#waits.values()) {
      const index = this.#recorded.get(wait.key) ?? Infinity;
      if (index >= earliestIndex) continue;
      earliest = wait;
      earliestIndex = index;
    }
    return earliest;
  }
}
