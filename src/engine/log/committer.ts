/** Group commit: gathers every branch that has something to save into one write and one sync. */
import type { Clock } from "../../protocol/clock.js";
import { isBulky } from "../../store/bulk.js";
import { afterLull } from "../../store/lull.js";
import type { Append, Store } from "../../store/store.js";
import type { Observer } from "../observer.js";
import { StreamPace } from "./stream-pace.js";

/**
 * A turn's start waits between one and two of these for its first output, so that a quick turn
 * costs one sync and one frame.
 */
const PATIENCE_MS = 12;

export interface Committable {
  takeAppend(): Append | undefined;
  committed(): void;
  failed(cause: unknown): void;
}

export class Committer {
  #due = new Set<Committable>();
  #young = new Set<Committable>();
  #old = new Set<Committable>();
  readonly #streams: StreamPace<Committable>;
  /** Those with a bulky commit of their own under way, and whether more is due after it. */
  readonly #apart = new Map<Committable, boolean>();
  #cancelTimer: (() => void) | undefined;
  #busy = false;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    /** Lets the executors work on new input while this thread waits for the disk. */
    private readonly beforeCommit: () => void,
    private readonly observer?: Observer,
  ) {
    this.#streams = new StreamPace(clock, (log) => this.soon(log));
  }

  get isIdle(): boolean {
    const waiting =
      this.#young.size + this.#old.size + this.#streams.waiting.size + this.#apart.size;
    return !this.#busy && waiting === 0;
  }

  eventually(log: Committable): void {
    this.#young.add(log);
    this.#cancelTimer ??= this.clock.after(PATIENCE_MS, () => this.#age());
  }

  soon(log: Committable): void {
    this.#due.add(log);
    this.#schedule();
  }

  /** For more text of a message that is already showing. */
  paced(log: Committable): void {
    this.#young.delete(log);
    this.#old.delete(log);
    this.#streams.add(log);
  }

  /** Stops waiting for more output from anyone. */
  hurry(): void {
    for (const log of [...this.#old, ...this.#young, ...this.#streams.waiting]) this.soon(log);
  }

  close(): void {
    this.#cancelTimer?.();
    this.#streams.close();
  }

  #age(): void {
    for (const log of this.#old) this.soon(log);
    this.#old = this.#young;
    this.#young = new Set();
    const isNeeded = this.#old.size > 0;
    this.#cancelTimer = isNeeded ? this.clock.after(PATIENCE_MS, () => this.#age()) : undefined;
  }

  #schedule(): void {
    if (this.#busy || this.#due.size === 0) return;
    this.#busy = true;
    afterLull(
      () => this.#due.size,
      () => this.clock.now(),
      () => void this.#commit(),
    );
  }

  async #commit(): Promise<void> {
    const logs: Committable[] = [];
    const appends: Append[] = [];
    for (const log of this.#due) {
      this.#young.delete(log);
      this.#old.delete(log);
      this.#streams.delete(log);
      if (this.#apart.has(log)) {
        this.#apart.set(log, true);
        continue;
      }
      const append = log.takeAppend();
      if (!append) continue;
      if (isBulky(append)) {
        void this.#commitApart(log, append);
        continue;
      }
      logs.push(log);
      appends.push(append);
    }
    this.#due = new Set();
    this.beforeCommit();
    await this.#write(logs, appends);
    this.#streams.noteCommit();
    this.#busy = false;
    this.#schedule();
  }

  async #commitApart(log: Committable, append: Append): Promise<void> {
    this.#apart.set(log, false);
    await this.#write([log], [append]);
    if (this.#apart.get(log)) this.soon(log);
    this.#apart.delete(log);
  }

  async #write(logs: Committable[], appends: Append[]): Promise<void> {
    let refused: string[];
    let cause: unknown = "another writer has taken over the branch";
    const startedAt = performance.now();
    try {
      refused = appends.length > 0 ? await this.store.commit(appends) : [];
      if (appends.length > 0) this.observer?.committed(startedAt);
    } catch (error) {
      refused = appends.map(({ key }) => key);
      cause = error;
      this.observer?.commitFailed();
    }
    logs.forEach((log, index) => {
      if (refused.includes(appends[index]!.key)) log.failed(cause);
      else log.committed();
    });
  }
}
