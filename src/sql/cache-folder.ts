/**
 * Where a host's files are. A closed cache is `<group>/<name>`. To be used, it moves to a name of
 * its own in the host's working folder, so that no crash leaves it looking closed.
 * Any of this may be removed at any moment.
 */
import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { type CubbyFile, PAGE_BYTES } from "../protocol/sql.js";
import type { Progress } from "./changes.js";
import { RemovedError, SqlError } from "./errors.js";
import { addStamp, takeStamp } from "./stamp.js";
import { MAX_CLOSED, WORKING, bestEffort, removeOldestCaches } from "./sweep.js";

/** A sweep lists the whole folder, so it waits until this share of the bound has been added. */
const SWEEP_FRACTION = 0.1;
/** The cache folder may be removed between any two steps of making a file. */
const CREATE_ATTEMPTS = 10;

export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

export function removeWorkingFile(file: string): void {
  for (const suffix of ["", "-wal"]) bestEffort(() => rmSync(file + suffix, { force: true }));
}

export function wasRemoved(error: unknown): boolean {
  return error instanceof RemovedError || (error as NodeJS.ErrnoException).code === "ENOENT";
}

export function retryIfRemoved<Result>(create: () => Result): Result {
  for (let attempt = 1; ; attempt++) {
    try {
      return create();
    } catch (error) {
      if (!wasRemoved(error) || attempt === CREATE_ATTEMPTS) throw error;
    }
  }
}

export class CacheFolder {
  readonly #working: string;
  #named = 0;
  #addedSinceSweep = { files: 0, bytes: 0 };

  constructor(private readonly root: string) {
    this.#working = path.join(root, WORKING, `${process.pid}-${randomUUID()}`);
  }

  createWorkingFile(): string {
    const file = this.#nameWorkingFile();
    writeFileSync(file, "");
    return file;
  }

  /** Takes a closed cache for use. One that is not at `version` is of no use, and is removed. */
  claim(file: CubbyFile, version: string): { path: string; progress: Progress } | undefined {
    const closed = this.#pathOf(file.group, file.name);
    return bestEffort(() => {
      const working = this.#nameWorkingFile();
      renameSync(closed, working);
      const progress = bestEffort(() => takeStamp(working));
      if (progress?.version !== version) return void removeWorkingFile(working);
      this.#count(-1, progress);
      return { path: working, progress };
    });
  }

  /** Puts away a file that holds all its pages. */
  store(file: CubbyFile, working: string, progress: Progress): void {
    addStamp(working, progress);
    makePrivateFolder(this.#pathOf(file.group));
    renameSync(working, this.#pathOf(file.group, file.name));
    this.#count(1, progress);
  }

  removeGroup(group: string): void {
    rmSync(this.#pathOf(group), { recursive: true, force: true, maxRetries: 3 });
  }

  sweepIfDue(): void {
    const { files, bytes } = this.#addedSinceSweep;
    if (Math.max(files / MAX_CLOSED.files, bytes / MAX_CLOSED.bytes) > SWEEP_FRACTION)
      this.#sweep();
  }

  close(): void {
    bestEffort(() => rmSync(this.#working, { recursive: true, force: true }));
    const { files, bytes } = this.#addedSinceSweep;
    if (files > 0 || bytes > 0) this.#sweep();
  }

  #sweep(): void {
    this.#addedSinceSweep = { files: 0, bytes: 0 };
    removeOldestCaches(this.root);
  }

  #count(files: number, { pageCount }: Progress): void {
    this.#addedSinceSweep.files += files;
    this.#addedSinceSweep.bytes += files * pageCount * PAGE_BYTES;
  }

  #nameWorkingFile(): string {
    makePrivateFolder(this.#working);
    return path.join(this.#working, String(this.#named++));
  }

  #pathOf(...names: string[]): string {
    if (names.some((name) => /^\.{0,2}$|[/\\]/.test(name))) {
      throw new SqlError("A cubby's group and name must each be a plain file name.");
    }
    return path.join(this.root, ...names);
  }
}
