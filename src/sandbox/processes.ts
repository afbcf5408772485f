/** Looks at a command's processes through /proc. Any of them may end at any moment. */
import { readFileSync, readdirSync, statSync } from "node:fs";
import type { Pacer } from "./pacer.js";
import { weightOf } from "./walk.js";

const HELD_MEMORY = /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB/gm;

export interface Usage {
  memoryBytes: number;
  /** The size of the files that are open, but no longer in any folder. */
  unlinkedBytes: number;
}

export function isRunning(pid: number): boolean {
  return /^State:\s+[^ZX\s]/m.test(read(`/proc/${pid}/status`));
}

/** Of this process and all that descend from it. */
export async function measureUsage(first: number, pacer: Pacer): Promise<Usage> {
  const pids = new Set([String(first)]);
  const unlinked = new Map<string, number>();
  let memoryBytes = 0;
  for (const pid of pids) {
    const threads = list(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`);
    for (const thread of threads) {
      if (pacer.isDue) await pacer.pause();
      for (const child of read(`${thread}/children`).match(/\d+/g) ?? []) pids.add(child);
    }
    // The first thread may have ended, and then shows nothing.
    const living = threads.at(-1);
    if (!living) continue;
    for (const [, kilobytes] of read(`${living}/status`).matchAll(HELD_MEMORY)) {
      memoryBytes += Number(kilobytes) * 1024;
    }
    for (const descriptor of list(`${living}/fd`)) {
      if (pacer.isDue) await pacer.pause();
      const stats = unlessGone(() => statSync(`${living}/fd/${descriptor}`));
      if (stats?.isFile() && stats.nlink === 0) {
        unlinked.set(`${stats.dev}:${stats.ino}`, weightOf(stats));
      }
    }
  }
  const unlinkedBytes = [...unlinked.values()].reduce((sum, bytes) => sum + bytes, 0);
  return { memoryBytes, unlinkedBytes };
}

function read(file: string): string {
  return unlessGone(() => readFileSync(file, "utf8")) ?? "";
}

function list(folder: string): string[] {
  return unlessGone(() => readdirSync(folder)) ?? [];
}

function unlessGone<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (["ENOENT", "ESRCH", "EACCES"].includes(code)) return undefined;
    throw error;
  }
}
