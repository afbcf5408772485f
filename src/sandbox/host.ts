/** Runs jobs, and keeps the folders that were used last, so that the next command finds its own ready. */
import { randomUUID } from "node:crypto";
import path from "node:path";
import { describeError, namedError } from "../protocol/errors.js";
import type { CommandResult, SandboxHost, SandboxJob } from "../protocol/sandbox.js";
import { chooseRunner } from "./choose-runner.js";
import { Folder } from "./folder.js";
import { removeFolder } from "./remove-folder.js";
import { KILLED, type Runner } from "./runner.js";
import { Slots } from "./slots.js";
import { supervise } from "./supervise.js";
import { type View, createView } from "./view.js";

const MAX_IDLE = { folders: 256, entries: 500_000, bytes: 4 * 2 ** 30 };

export interface LocalSandboxOptions {
  /** It is emptied at the start, and removed at the end. */
  cacheFolder: string;
  /** The folder that no command may see, wherever it is. */
  data: string;
  readOnly?: string[];
  warn: (text: string) => void;
}

export class LocalSandboxHost implements SandboxHost {
  readonly #view: View;
  readonly #emptied: Promise<void>;
  /** The least recently used first. A folder leaves while a job has it. */
  readonly #idle = new Map<string, Folder>();
  /** Jobs and removals, each with its group. */
  readonly #work = new Map<Promise<unknown>, string>();
  readonly #slots = new Slots();
  #runner: Promise<Runner> | undefined;
  #closing: Promise<void> | undefined;

  constructor(private readonly options: LocalSandboxOptions) {
    this.#view = createView(options.readOnly ?? [], options.data);
    this.#emptied = this.#remove(options.cacheFolder);
  }

  run(job: SandboxJob): Promise<CommandResult> {
    const running = this.#slots.run(job, () => this.#run(job).catch(this.#explain));
    return this.#track(job.group, running);
  }

  async discard(group: string): Promise<void> {
    await this.#finished(group);
    for (const key of this.#idle.keys()) if (groupOf(key) === group) this.#evict(key);
    await this.#finished(group);
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#finished().then(() => this.#remove(this.options.cacheFolder)));
  }

  async #run(job: SandboxJob): Promise<CommandResult> {
    await this.#emptied;
    const runner = await this.#chooseRunner();
    const key = `${job.group}/${job.name}`;
    const folder = this.#idle.get(key) ?? new Folder(this.#newPath(), runner.owner);
    this.#idle.delete(key);
    let isKnown = false;
    try {
      await folder.prepare(job);
      const result = await supervise(runner, folder.root, job);
      isKnown = result.exceeded !== "disk" && (await folder.collect(job)) === "collected";
      return isKnown ? result : { ...result, exitCode: KILLED, exceeded: "disk" };
    } finally {
      if (isKnown) this.#keep(key, folder);
      else this.#dispose(job.group, folder);
    }
  }

  /** A failure is not remembered, so the remedy works without a restart. */
  #chooseRunner(): Promise<Runner> {
    if (this.#runner) return this.#runner;
    const scratch = this.#newPath();
    this.#runner = chooseRunner(this.#view, scratch, this.options.warn);
    const settled = this.#runner.catch(() => (this.#runner = undefined));
    const tidied = settled.then(() => this.#remove(path.dirname(scratch)));
    void this.#track("", tidied);
    return this.#runner;
  }

  #newPath(): string {
    return path.join(this.options.cacheFolder, randomUUID(), "workspace");
  }

  #keep(key: string, folder: Folder): void {
    if (this.#idle.has(key)) this.#evict(key);
    this.#idle.set(key, folder);
    let [folders, entries, bytes] = [0, 0, 0];
    for (const [name, kept] of [...this.#idle].reverse()) {
      folders += 1;
      entries += kept.entryCount;
      bytes += kept.bytes;
      const fits =
        folders <= MAX_IDLE.folders && entries <= MAX_IDLE.entries && bytes <= MAX_IDLE.bytes;
      if (!fits && kept !== folder) this.#evict(name);
    }
  }

  #evict(key: string): void {
    this.#dispose(groupOf(key), this.#idle.get(key)!);
    this.#idle.delete(key);
  }

  #dispose(group: string, { root }: Folder): void {
    void this.#track(group, this.#remove(path.dirname(root)));
  }

  #remove(folder: string): Promise<void> {
    return removeFolder(folder).catch((error: unknown) => {
      this.options.warn(`Could not remove ${folder}. ${describeError(error).message}`);
    });
  }

  #track<Result>(group: string, work: Promise<Result>): Promise<Result> {
    this.#work.set(work, group);
    const forget = (): boolean => this.#work.delete(work);
    work.then(forget, forget);
    return work;
  }

  /** Waits for one group's work, or for all. A job that ends may start a removal. */
  async #finished(group?: string): Promise<void> {
    await this.#emptied;
    for (;;) {
      const pending = [...this.#work].filter(([, own]) => own === (group ?? own));
      if (pending.length === 0) return;
      await Promise.allSettled(pending.map(([work]) => work));
    }
  }

  /** The system's own message names paths of the server, which are for the operator alone. */
  readonly #explain = (error: NodeJS.ErrnoException): never => {
    if (error.syscall === undefined && !("cmd" in error)) throw error;
    this.options.warn(`A sandbox failed. ${error.message}`);
    const message = `The server could not run the command (${error.code}). Nothing was changed.`;
    throw namedError("SandboxError", message);
  };
}

function groupOf(key: string): string {
  return key.slice(0, key.indexOf("/"));
}
