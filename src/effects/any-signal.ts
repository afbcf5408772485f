import { setMaxListeners } from "node:events";

/**
 * Like `AbortSignal.any`, for signals that last no longer than one call. Node keeps its own combined
 * signal for as long as that has a listener, and with it all that the listener refers to.
 */
export function anySignal(...sources: AbortSignal[]): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  for (const source of sources) {
    if (source.aborted) controller.abort(source.reason);
    else source.addEventListener("abort", () => controller.abort(source.reason));
  }
  return controller.signal;
}
