import { DeferredLink } from "../engine/agents/deferred-link.js";
import { makeWay } from "../engine/make-way.js";
import { describeError } from "../protocol/errors.js";
import type { StartExecutor } from "../protocol/executor-messages.js";

/**
 * Starting a process blocks this thread for about 10 ms. When several executors are wanted at
 * once, as after a restart or a death, other streams go on between their starts.
 */
export function staggered(start: StartExecutor): StartExecutor {
  const waiting = new Set<() => void>();
  let isStarting = false;

  async function startWaiting(): Promise<void> {
    isStarting = true;
    // The caller must have its link before it can hear of a death.
    await Promise.resolve();
    for (const startOne of waiting) {
      waiting.delete(startOne);
      startOne();
      await makeWay();
    }
    isStarting = false;
  }

  return (bundle, listener) => {
    const link = new DeferredLink();
    const startOne = (): void => {
      try {
        link.connect(start(bundle, listener));
      } catch (error) {
        listener.onDeath(describeError(error));
      }
    };
    waiting.add(startOne);
    if (!isStarting) void startWaiting();
    return {
      send: (message) => link.send(message),
      flush: () => link.flush(),
      stop: () => waiting.delete(startOne) || link.stop(),
    };
  };
}
