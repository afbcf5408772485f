/** Goes through a workspace's folder, following no link, and adds up what it holds. */
import { type Stats, lstatSync, opendirSync } from "node:fs";
import { MAX_PATH_BYTES, MAX_SANDBOX_FILE_BYTES, type SandboxLimits } from "../protocol/sandbox.js";
import { decodeName, encodeName, locate } from "./names.js";
import type { Pacer } from "./pacer.js";

const BLOCK_BYTES = 512;
/** File systems round a file up. More than this past its end was reserved on purpose. */
const ROUNDING_BYTES = 64 * 1024;
const NOT_ASCII = /[\x80-\xff]/;

export interface Visitor {
  /** A folder is visited before it is opened. */
  visit?(path: string, stats: Stats): void;
  /** Without it, a folder that cannot be listed fails the walk. */
  onError?(error: NodeJS.ErrnoException): void;
}

/** A sparse file counts in full, as that is how it is stored. */
export function weightOf({ size, blocks }: Stats): number {
  return Math.max(size, blocks * BLOCK_BYTES - ROUNDING_BYTES);
}

/** Resolves with the size of the files, or with `Infinity` as soon as any limit is passed. */
export async function walk(
  root: string,
  limits: SandboxLimits,
  pacer: Pacer,
  visitor: Visitor,
): Promise<number> {
  const folders = [""];
  let count = 0;
  let bytes = 0;
  for (let folder; (folder = folders.pop()) !== undefined;) {
    try {
      for (const name of namesIn(locate(root, folder))) {
        if (pacer.isDue) await pacer.pause();
        const path = folder + name;
        if (++count > limits.files || isTooLong(path)) return Infinity;
        const stats = lstatSync(locate(root, path), { throwIfNoEntry: false });
        if (!stats) continue;
        if (stats.isDirectory()) folders.push(`${path}/`);
        else if (stats.isFile()) bytes += weightOf(stats);
        if (bytes > limits.diskBytes || stats.size > MAX_SANDBOX_FILE_BYTES) return Infinity;
        visitor.visit?.(path, stats);
      }
    } catch (error) {
      if (!visitor.onError || !(error instanceof Error && "syscall" in error)) throw error;
      visitor.onError(error as NodeJS.ErrnoException);
    }
  }
  return bytes;
}

/** A few at a time, as a command may have made millions. Latin-1 keeps every byte. */
function* namesIn(folder: string | Buffer): Generator<string> {
  const listing = opendirSync(folder, { encoding: "latin1", bufferSize: 256 });
  try {
    for (let entry; (entry = listing.readSync());) {
      const { name } = entry;
      yield NOT_ASCII.test(name) ? decodeName(Buffer.from(name, "latin1")) : name;
    }
  } finally {
    listing.closeSync();
  }
}

function isTooLong(path: string): boolean {
  return Buffer.byteLength(encodeName(path)) > MAX_PATH_BYTES;
}
