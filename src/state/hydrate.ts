/** Brings saved state to life under the code that is now running, migrating it if need be. */
import type { JsonObject } from "../protocol/json.js";
import { setOwn } from "../protocol/patch.js";
import { copyState } from "./copy-json.js";
import { attachTracker, defaultsOf, DeltaState } from "./delta-state.js";
import { ROOT, StateLimitError } from "./errors.js";
import { jsonLength } from "./json-length.js";
import { StateTracker } from "./tracker.js";

export type StateClass = (new () => DeltaState<unknown>) &
  Pick<typeof DeltaState, "version" | "entityType" | "shared" | "migrate">;

export interface StoredState {
  version: number;
  json: string;
}

export interface HydrateOptions {
  onChange: () => void;
  maxBytes: number;
  /** Add top-level keys that `defaults()` has gained. For when the code changed since the save. */
  fillDefaults: boolean;
}

export interface Hydrated {
  deltaState: DeltaState<unknown>;
  tracker: StateTracker<JsonObject>;
  version: number;
  /** The data or its version is not what was stored, so the whole of it has to be saved. */
  rewritten: boolean;
}

class EmptyState extends DeltaState<JsonObject> {
  protected defaults(): JsonObject {
    return {};
  }
}

export function hydrate(
  State: StateClass | undefined,
  stored: StoredState | undefined,
  { onChange, maxBytes, fillDefaults }: HydrateOptions,
): Hydrated {
  State ??= EmptyState;
  const { version } = State;
  checkVersion(version, stored);

  const deltaState = new State();
  let data = stored ? (JSON.parse(stored.json) as JsonObject) : defaultsOf(deltaState);
  const isOlder = stored !== undefined && stored.version < version;
  if (isOlder) data = migrate(State, data, stored.version);
  const wasFilled = stored && (isOlder || fillDefaults) && fill(data, defaultsOf(deltaState));
  const rewritten = !stored || isOlder || wasFilled === true;

  const storedBytes = stored?.json.length ?? 0;
  const bytes = rewritten ? jsonLength(data) : storedBytes;
  // State that is already over a lowered limit still loads, so that it can be shrunk.
  if (bytes > maxBytes && bytes > storedBytes) throw new StateLimitError(ROOT, bytes, maxBytes);

  const tracker = new StateTracker(data, { onChange, maxBytes, bytes });
  attachTracker(deltaState, tracker);
  return { deltaState, tracker, version, rewritten };
}

function checkVersion(version: number, stored: StoredState | undefined): void {
  if (!Number.isSafeInteger(version) || version < 0) {
    throw new TypeError(
      `The state's static version is ${JSON.stringify(version)}. Use a whole number, such as 1.`,
    );
  }
  if (stored && stored.version > version) {
    throw new Error(
      `The saved state has version ${stored.version}, but this code's state has version ` +
        `${version}. The saved state is untouched. Run code whose static version is ` +
        `${stored.version} or higher, or start a new session.`,
    );
  }
}

function migrate(State: StateClass, data: JsonObject, fromVersion: number): JsonObject {
  if (!State.migrate) return data;
  try {
    const result = State.migrate(data as never, fromVersion);
    if (result instanceof Promise) {
      // The error below is the one to report, whatever becomes of the promise.
      result.catch(() => {});
      throw new TypeError("migrate() returned a promise, but it must be synchronous.");
    }
    return copyState(result === undefined ? data : result);
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message : String(cause);
    throw new Error(
      `Migrating the state from version ${fromVersion} to version ${State.version} failed, and ` +
        `the saved state is untouched. Correct migrate(), which reported: ${reason}`,
      { cause },
    );
  }
}

/** Adds the top-level keys that `data` lacks, and says whether there were any. */
function fill(data: JsonObject, defaults: JsonObject): boolean {
  const missing = Object.entries(defaults).filter(([key]) => !Object.hasOwn(data, key));
  for (const [key, value] of missing) setOwn(data, key, value);
  return missing.length > 0;
}
