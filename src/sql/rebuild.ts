/** Builds a cubby's file from the changes in its log, over one or more steps. */
import { closeSync, ftruncateSync, openSync, writeSync } from "node:fs";
import { PAGE_BYTES, type SqlRequest } from "../protocol/sql.js";
import { type Progress, noProgress } from "./changes.js";
import { applyDiff } from "./diff.js";
import { CacheError } from "./errors.js";
import { Page, pagePosition } from "./page.js";
import { checksumTerm, parseVersion } from "./version.js";

export type LoadStep = Extract<SqlRequest, { kind: "load" }>;

const DAMAGED =
  "The cubby could not be rebuilt: its recorded changes do not match their checksum. " +
  "Nothing was run. Restore the server's database from a backup.";

export class Rebuild {
  readonly progress: Progress = noProgress();

  /** `path` names an empty file. It is not held open between steps, which may never come. */
  constructor(readonly path: string) {}

  apply({ pages = [], diffs = [], last }: LoadStep): void {
    const file = openSync(this.path, "r+");
    try {
      for (const [number, bytes] of pages) writePage(file, number, Buffer.from(bytes, "base64"));
      this.#applyDiffs(file, diffs);
      if (last) this.#complete(file, last.version, last.pageCount);
    } catch (error) {
      // A damaged diff points outside itself or the file.
      throw error instanceof RangeError ? new CacheError(DAMAGED) : error;
    } finally {
      closeSync(file);
    }
  }

  #applyDiffs(file: number, diffs: string[]): void {
    const changed = new Map<number, Buffer>();
    const pageAt = (number: number): Buffer => {
      if (!changed.has(number))
        changed.set(number, new Page().read(file, pagePosition(number)).bytes);
      return changed.get(number)!;
    };
    for (const diff of diffs) {
      const bytes = Buffer.from(diff, "base64");
      applyDiff(bytes, pageAt);
      this.progress.diffBytes += bytes.length;
    }
    for (const [number, bytes] of changed) {
      writePage(file, number, bytes);
      this.progress.dirtyPages.add(number);
    }
  }

  #complete(file: number, version: string, pageCount: number): void {
    ftruncateSync(file, pageCount * PAGE_BYTES);
    const page = new Page();
    let checksum = pageCount;
    for (let number = 1; number <= pageCount; number++) {
      checksum = (checksum + checksumTerm(number, page.read(file, pagePosition(number)))) | 0;
    }
    if (checksum !== parseVersion(version).checksum) throw new CacheError(DAMAGED);
    Object.assign(this.progress, { version, pageCount });
  }
}

function writePage(file: number, number: number, bytes: Buffer): void {
  // A full disk shows as a short write, and then as an error from the next one.
  for (let written = 0; written < bytes.length;) {
    const position = pagePosition(number) + written;
    written += writeSync(file, bytes, written, bytes.length - written, position);
  }
}
