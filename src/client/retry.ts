/** Waiting, giving up and trying again. */
import { createAbortError, isTransient, type AgentError } from "./errors.js";

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 5000;
const SHARE_OF_OUTAGE = 1 / 8;

/** A promise, and the means to settle it. */
export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (error: AgentError) => void;
}

export function deferred<T = void>(): Deferred<T> {
  const result = {} as Deferred<T>;
  result.promise = new Promise((resolve, reject) => {
    result.resolve = resolve;
    result.reject = reject;
  });
  return result;
}

/** Calls `listener` on abort, at once if that has happened. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener);
  return () => signal?.removeEventListener("abort", listener);
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw createAbortError();
}

/** Stops waiting on abort. The work behind `promise` carries on. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(createAbortError()));
    void promise.then(resolve, reject).finally(stopListening);
  });
}

/**
 * Waits for a share of the time that the outage has lasted. A quick restart is noticed at once,
 * and a long outage is polled gently. The jitter spreads out clients that were dropped together.
 */
export function backOff(outageMs: number, signal: AbortSignal | undefined): Promise<void> {
  const delay = Math.min(FIRST_DELAY_MS + outageMs * SHARE_OF_OUTAGE, LONGEST_DELAY_MS);
  let timer: ReturnType<typeof setTimeout>;
  const elapsed = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, (delay * (1 + Math.random())) / 2);
  });
  return abortable(elapsed, signal).finally(() => clearTimeout(timer));
}

/** Repeats `attempt` while it fails in a way that may pass, until `deadline` (a `Date.now()`). */
export async function retrying<T>(
  attempt: (isRetry: boolean) => Promise<T>,
  deadline: number,
  signal?: AbortSignal,
): Promise<T> {
  let firstFailure: number | undefined;
  for (;;) {
    throwIfAborted(signal);
    try {
      return await attempt(firstFailure !== undefined);
    } catch (error) {
      const now = Date.now();
      if (!isTransient(error as AgentError) || now >= deadline) throw error;
      firstFailure ??= now;
      await backOff(now - firstFailure, signal);
    }
  }
}
