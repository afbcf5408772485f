/** Errors that cross from the server into an agent's code. */

export interface ErrorInfo {
  name: string;
  message: string;
  stack?: string;
}

/** What a call came to. */
export type Outcome = { value?: unknown; error?: undefined } | { error: ErrorInfo };

/** Matched by name, because each bundle has its own copy of these classes. */
abstract class EffectError extends Error {
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof Error && value.name === this.prototype.name;
  }
}

/** An outside write was cut off. It may or may not have happened, and was not sent again. */
export class OutcomeUnknownError extends EffectError {
  override get name(): string {
    return "OutcomeUnknownError";
  }
}

/** A response body was cut off after the parts already read, and cannot be continued. */
export class StreamInterruptedError extends EffectError {
  override get name(): string {
    return "StreamInterruptedError";
  }
}

/** Nobody answered before the deadline. */
export class RequestExpiredError extends EffectError {
  override get name(): string {
    return "RequestExpiredError";
  }
}

/** The user wrote something new instead of answering. Uncaught, it ends the turn as cancelled. */
export class RequestCancelledError extends EffectError {
  override get name(): string {
    return "RequestCancelledError";
  }
}

/** A tool in the user's client reported a failure. */
export class ClientToolError extends EffectError {
  override get name(): string {
    return "ClientToolError";
  }
}

const MAX_ERRORS_IN_STACK = 8;

export const STOPPED: ErrorInfo = { name: "AbortError", message: "The turn was stopped." };

export function describeError(thrown: unknown): ErrorInfo {
  if (thrown instanceof Error) {
    return { name: String(thrown.name), message: String(thrown.message), stack: fullStack(thrown) };
  }
  const message = typeof thrown === "string" ? thrown : "Something other than an Error was thrown.";
  return { name: "Error", message };
}

/** With those of the errors behind it, which often say what really went wrong. */
function fullStack(error: Error): string | undefined {
  const errors = new Set([error]);
  for (const outer of errors) {
    for (const inner of errorsBehind(outer)) {
      if (inner instanceof Error && errors.size < MAX_ERRORS_IN_STACK) errors.add(inner);
    }
  }
  return error.stack && Array.from(errors, ({ stack }) => stack).join("\nCaused by: ");
}

function errorsBehind(error: Error): unknown[] {
  if (error instanceof AggregateError) return [error.cause, error.errors].flat();
  // What `using` throws when both the block and its disposal fail.
  if (error instanceof SuppressedError) return [error.suppressed, error.error];
  return [error.cause];
}

export function reviveError({ name, message }: ErrorInfo): Error {
  // Code written for `fetch` expects a network failure to be a real TypeError.
  if (name === "TypeError") return new TypeError(message);
  return namedError(name, message);
}

export function namedError(name: string, message: string): Error {
  return Object.assign(new Error(message), { name });
}
