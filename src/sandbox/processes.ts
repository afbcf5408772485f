/** Looks at a command's processes through /proc. Any of them may end at any moment. */
import { readFileSync, readdirSync, statSync } from "node:fs";
import type { Pacer } from "./pacer.js";
import { weightOf } from "./walk.js";

const HELD_MEMORY = /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB/gm;

export function isRunning(pid: number): boolean {
  return /^State:\s+[^ZX\s]/m.test(read(`/proc/${pid}/status`));
}

/** Of this process and all that descend from it. Pages that they share count for each. */
export async function measureMemory(pid: number, pacer: Pacer): Promise<number> {
  let bytes = 0;
  for await (const folder of family(pid, pacer)) {
    for (const [, kilobytes] of read(`${folder}/status`).matchAll(HELD_MEMORY)) {
      bytes += Number(kilobytes) * 1024;
    }
  }
  return bytes;
}

/** The size of the files that they hold open, but that are no longer in any folder. */
export async function measureUnlinked(pid: number, pacer: Pacer): Promise<number> {
  const sizes = new Map<string, number>();
  for await (const folder of family(pid, pacer)) {
    for (const descriptor of list(`${folder}/fd`)) {
      if (pacer.isDue) await pacer.pause();
      const stats = unlessGone(() => statSync(`${folder}/fd/${descriptor}`));
      if (stats?.isFile() && stats.nlink === 0)
        sizes.set(`${stats.dev}:${stats.ino}`, weightOf(stats));
    }
  }
  return [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
}

/** Gives a folder of /proc for each process: its last thread's, as the first may have ended. */
async function* family(first: number, pacer: Pacer): AsyncGenerator<string> {
  const pids = new Set([String(first)]);
  for (const pid of pids) {
    const threads = list(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`);
    for (const thread of threads) {
      if (pacer.isDue) await pacer.pause();
      for (const child of read(`${thread}/children`).match(/\d+/g) ?? []) pids.add(child);
    }
    yield* threads.slice(-1);
  }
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
