/**
 * A cleanly closed cache is its pages, then a stamp in JSON, then the stamp's length. Being one
 * file, it cannot lose its stamp or gain another's.
 */
import {
  appendFileSync,
  closeSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readFileSync,
  readSync,
} from "node:fs";
import { uptime } from "node:os";
import { PAGE_BYTES } from "../protocol/sql.js";
import type { Progress } from "./changes.js";

const LENGTH_DIGITS = 6;

interface Stamp extends Omit<Progress, "dirtyPages"> {
  dirtyPages: number[];
  /** Nothing is synced, so after a power cut a file may have its stamp but not its pages. */
  boot: string;
}

let boot: string | undefined;

function currentBoot(): string {
  return (boot ??=
    process.platform === "linux"
      ? readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()
      : String(Math.round((Date.now() / 1000 - uptime()) / 10)));
}

export function addStamp(path: string, progress: Progress): void {
  const stamp: Stamp = { ...progress, dirtyPages: [...progress.dirtyPages], boot: currentBoot() };
  const text = JSON.stringify(stamp);
  appendFileSync(path, text + String(text.length).padStart(LENGTH_DIGITS, "0"));
}

/** Cuts the stamp off a file and returns what it said. Throws if it is missing or void. */
export function takeStamp(path: string): Progress {
  const file = openSync(path, "r+");
  try {
    const stampEnd = fstatSync(file).size - LENGTH_DIGITS;
    const pagesEnd = stampEnd - Number(readText(file, stampEnd, LENGTH_DIGITS));
    const { boot, ...stamp } = JSON.parse(readText(file, pagesEnd, stampEnd - pagesEnd)) as Stamp;
    if (boot !== currentBoot() || pagesEnd !== stamp.pageCount * PAGE_BYTES) {
      throw new Error("The stamp is void.");
    }
    ftruncateSync(file, pagesEnd);
    return { ...stamp, dirtyPages: new Set(stamp.dirtyPages) };
  } finally {
    closeSync(file);
  }
}

function readText(file: number, position: number, length: number): string {
  const bytes = Buffer.alloc(length);
  return bytes.toString("utf8", 0, readSync(file, bytes, 0, length, position));
}
