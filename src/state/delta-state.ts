import type { JsonObject } from "../protocol/json.js";
import { copyJson, copyState } from "./copy-json.js";
import { jsonLength } from "./json-length.js";
import { StateTracker } from "./tracker.js";

/** Kept outside the class, so that no name an author picks can collide with it. */
const trackers = new WeakMap<object, StateTracker<JsonObject>>();

/**
 * An agent's saved state. Extend it, give it `defaults()`, and name the class in the agent's
 * `static State`. The agent then changes `ctx.state` like any object, and each change is saved.
 *
 * State is JSON, and assigning a value stores a copy of it. A value that JSON would change, such
 * as a `Date` or a `Map`, is refused at the assignment.
 */
export abstract class DeltaState<T> {
  /** Raise it when the shape of the data changes, and convert older data in `migrate`. */
  static version = 1;

  /** A name for this kind of state. */
  static entityType?: string;

  /** The top-level keys that clients may see. All others stay on the server. */
  static shared: readonly string[] = [];

  /**
   * Converts data that was saved by a lower `version`. Either change `data` or return new data,
   * synchronously. Top-level keys that are still missing afterwards come from `defaults()`.
   * If it throws, the saved data is left as it was. Give `data` whichever type describes it.
   */
  static migrate?(data: never, fromVersion: number): unknown;

  /** The data of a new conversation. */
  protected abstract defaults(): T;

  /** The tracked data: the same object as `ctx.state`. */
  get data(): T {
    return trackerOf(this).root as T;
  }

  get version(): number {
    return (this.constructor as typeof DeltaState).version;
  }

  /** A plain copy, which later changes do not affect. */
  snapshot(): T {
    return copyJson(this.data) as T;
  }

  toJSON(): T {
    return this.snapshot();
  }

  /** Goes back to `defaults()`. This is saved like any other change. */
  reset(): void {
    trackerOf(this).replace(this.defaults() as JsonObject);
  }
}

export function defaultsOf(state: DeltaState<unknown>): JsonObject {
  return copyState(state["defaults"]());
}

export function attachTracker(state: DeltaState<unknown>, tracker: StateTracker<JsonObject>): void {
  trackers.set(state, tracker);
}

/** An instance that an author made with `new`, in a test say, starts from its defaults. */
function trackerOf(state: DeltaState<unknown>): StateTracker<JsonObject> {
  let tracker = trackers.get(state);
  if (!tracker) {
    const data = defaultsOf(state);
    tracker = new StateTracker(data, {
      onChange() {},
      maxBytes: Infinity,
      bytes: jsonLength(data),
    });
    attachTracker(state, tracker);
  }
  return tracker;
}
