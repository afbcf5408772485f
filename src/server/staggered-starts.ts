import { makeWay } from "../engine/make-way.js";
import { describeError } from "../protocol/errors.js";
import type { ExecutorLink, StartExecutor, ToExecutor } from "../protocol/executor-messages.js";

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
    let link: ExecutorLink | undefined;
    const backlog: ToExecutor[] = [];
    const startOne = (): void => {
      try {
        link = start(bundle, listener);
      } catch (error) {
        return listener.onDeath(describeError(error));
      }
      for (const message of backlog.splice(0)) link.send(message);
    };
    waiting.add(startOne);
    if (!isStarting) void startWaiting();
    return {
      send: (message) => (link ? link.send(message) : backlog.push(message)),
      flush: () => link?.flush(),
      stop: () => (link ? link.stop() : waiting.delete(startOne)),
    };
  };
}
