/** A SQL host's work, whichever process it is in: answers requests from a bounded set of open files. */
import {
  type CubbyFile,
  EMPTY_CUBBY,
  type SqlLimits,
  type SqlReply,
  type SqlRequest,
} from "../protocol/sql.js";
import { CacheFolder, removeWorkingFile, retryIfRemoved, wasRemoved } from "./cache-folder.js";
import { noProgress } from "./changes.js";
import { type Call, Cubby } from "./cubby.js";
import { failureFrom } from "./errors.js";
import { type LoadStep, Rebuild } from "./rebuild.js";
import { Recent } from "./recent.js";
import { bestEffort, removeAbandonedFiles } from "./sweep.js";

export interface SqlHostOptions {
  cacheFolder: string;
  limits: SqlLimits;
}

/** Each takes four file descriptors, and all of them fit under a limit of 1,024. */
const OPEN_CUBBIES = 200;
const UNFINISHED_REBUILDS = 1000;

function keyOf({ group, name }: CubbyFile): string {
  return `${group}/${name}`;
}

export class Cubbies {
  readonly #folder: CacheFolder;
  readonly #limits: SqlLimits;
  readonly #open = new Recent<Cubby>(OPEN_CUBBIES, (cubby) => this.#putAway(cubby));
  readonly #rebuilds = new Recent<Rebuild>(UNFINISHED_REBUILDS, ({ path }) =>
    removeWorkingFile(path),
  );

  constructor({ cacheFolder, limits }: SqlHostOptions) {
    removeAbandonedFiles(cacheFolder);
    this.#folder = new CacheFolder(cacheFolder);
    this.#limits = limits;
  }

  /** Never throws. */
  answer(request: SqlRequest): SqlReply {
    try {
      if (request.kind === "load") return this.#load(request);
      if (request.kind !== "discard") return this.#call(request);
      this.#drop(`${request.group}/`);
      this.#folder.removeGroup(request.group);
      return { status: "done" };
    } catch (error) {
      return failureFrom(error);
    }
  }

  /** Upkeep that may take a while, and that no request should be blamed for. */
  tidy(): void {
    this.#folder.sweepIfDue();
  }

  close(): void {
    for (const cubby of this.#open.takeAll()) this.#putAway(cubby);
    this.abandon();
  }

  /** Lets go of every open file without keeping it. */
  abandon(): void {
    this.#drop("");
    this.#folder.close();
  }

  #call(call: Call): SqlReply {
    const cubby = this.#find(call.file, call.version);
    if (!cubby) return { status: "stale" };
    try {
      return cubby.call(call);
    } catch (error) {
      this.#open.take(keyOf(call.file))?.close();
      throw error;
    }
  }

  #find(file: CubbyFile, version: string): Cubby | undefined {
    const open = this.#open.get(keyOf(file));
    if (open?.progress.version === version) return open;
    if (version === EMPTY_CUBBY) return this.#adopt(retryIfRemoved(() => this.#create(file)));
    if (open) return undefined;

    const claimed = this.#folder.claim(file, version);
    const cubby =
      claimed && bestEffort(() => new Cubby(file, claimed.path, claimed.progress, this.#limits));
    return cubby && this.#adopt(cubby);
  }

  #create(file: CubbyFile): Cubby {
    return new Cubby(file, this.#folder.createWorkingFile(), noProgress(), this.#limits);
  }

  #adopt(cubby: Cubby): Cubby {
    const key = keyOf(cubby.file);
    this.#open.take(key)?.close();
    this.#open.add(key, cubby);
    return cubby;
  }

  #load(step: LoadStep): SqlReply {
    const key = keyOf(step.file);
    let rebuild = this.#rebuilds.take(key);
    if (step.first) {
      if (rebuild) removeWorkingFile(rebuild.path);
      rebuild = new Rebuild(retryIfRemoved(() => this.#folder.createWorkingFile()));
    }
    if (!rebuild) return { status: "stale" };

    try {
      rebuild.apply(step);
      if (step.last)
        this.#adopt(new Cubby(step.file, rebuild.path, rebuild.progress, this.#limits));
      else this.#rebuilds.add(key, rebuild);
      return { status: "done" };
    } catch (error) {
      removeWorkingFile(rebuild.path);
      if (wasRemoved(error)) return { status: "stale" };
      throw error;
    }
  }

  #putAway(cubby: Cubby): void {
    cubby.close(() => this.#folder.store(cubby.file, cubby.path, cubby.progress));
  }

  #drop(keyPrefix: string): void {
    for (const cubby of this.#open.takeAll(keyPrefix)) cubby.close();
    for (const { path } of this.#rebuilds.takeAll(keyPrefix)) removeWorkingFile(path);
  }
}
