import type { Key } from "./containers.js";

/** Where a write lands: the keys that lead to it from the state's root, or from a removed value. */
export interface Location {
  readonly keys: readonly Key[];
  readonly detached: boolean;
}

export const ROOT: Location = { keys: [], detached: false };

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;

export function below(location: Location, ...keys: Key[]): Location {
  return { keys: [...location.keys, ...keys], detached: location.detached };
}

/** A write that would not survive being saved as JSON. The state is unchanged. */
export class StateValueError extends TypeError {
  override readonly name = "StateValueError";
  /** As an author would write it: `state.todos[3].due`. */
  readonly path: string;

  constructor(location: Location, problem: string, remedy: string) {
    const path = describe(location);
    super(`${path} cannot ${problem}, because state is saved as JSON. ${remedy}`);
    this.path = path;
  }
}

/** A write that would make the state too large. The state is unchanged. */
export class StateLimitError extends RangeError {
  override readonly name = "StateLimitError";

  constructor(
    location: Location,
    readonly bytes: number,
    readonly maxBytes: number,
  ) {
    super(
      `Writing to ${describe(location)} would grow the state to ${bytes} bytes, and ` +
        `limits.stateBytes is ${maxBytes}. Remove what is no longer needed, or raise that limit ` +
        `in dormer.config.ts.`,
    );
  }
}

function describe({ keys, detached }: Location): string {
  const steps = keys.map((key) =>
    typeof key === "string" && IDENTIFIER.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
  );
  return (detached ? "(a value removed from state)" : "state") + steps.join("");
}
