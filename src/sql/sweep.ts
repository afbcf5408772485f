/** Keeps a cache folder bounded. Several hosts share one, and may sweep it at the same time. */
import { readdirSync, rmSync, rmdirSync, statSync, unlinkSync } from "node:fs";
import path from "node:path";

/** Holds a folder for each running host, named `<process id>-<random>`. */
export const WORKING = ".open";

export const MAX_CLOSED = { files: 10_000, bytes: 2 * 2 ** 30 };

/** A process id can be reused. If this age misjudges a live host, it only loses its caches. */
const ABANDONED_AFTER_MS = 24 * 3600_000;

/** For upkeep whose failure costs a rebuild at worst, such as moving a file that has just gone. */
export function bestEffort<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function list(folder: string): string[] {
  return bestEffort(() => readdirSync(folder)) ?? [];
}

/** Removes the working files of hosts that were killed. */
export function removeAbandonedFiles(root: string): void {
  for (const name of list(path.join(root, WORKING))) {
    const folder = path.join(root, WORKING, name);
    bestEffort(() => {
      const isRunning = bestEffort(() => process.kill(parseInt(name), 0));
      const isOld = Date.now() - statSync(folder).mtimeMs > ABANDONED_AFTER_MS;
      if (!isRunning || isOld) rmSync(folder, { recursive: true });
    });
  }
}

export function removeOldestCaches(root: string): void {
  const caches = [];
  for (const group of list(root).filter((name) => name !== WORKING)) {
    const folder = path.join(root, group);
    const names = list(folder);
    if (names.length === 0) bestEffort(() => rmdirSync(folder));
    for (const name of names) {
      const file = path.join(folder, name);
      const stats = bestEffort(() => statSync(file));
      if (stats) caches.push({ file, bytes: stats.size, closedAt: stats.mtimeMs });
    }
  }
  caches.sort((a, b) => b.closedAt - a.closedAt);

  let total = 0;
  for (const [index, { file, bytes }] of caches.entries()) {
    total += bytes;
    if (index >= MAX_CLOSED.files || total > MAX_CLOSED.bytes) bestEffort(() => unlinkSync(file));
  }
}
