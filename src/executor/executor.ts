/**
 * Runs the instances of one bundle. It knows handlers, deliveries and effects, and nothing of
 * agents. Each step gets a macrotask of its own, so whatever it throws has a known owner.
 */
import type { Clock } from "../protocol/clock.js";
import type { HandlerTable } from "../protocol/contract.js";
import type { ToExecutor } from "../protocol/executor-messages.js";
import { Instance, type InstanceHost } from "./instance.js";

/** A crowd of new handlers is let in by degrees, so that the timers and results of others go on. */
const BEGINS_PER_PASS = 32;
/** Handlers that compute are let in by fewer at a time. */
const BEGINNING_MS_PER_PASS = 5;

export interface ExecutorOptions {
  clock: Clock;
  outputLimitBytes: number;
  evaluate: (instance: Instance) => HandlerTable;
  /** Runs a step. The test harness does so in a context that names the instance. */
  enter?: (instance: Instance) => void;
  /** Queues one message for the server. */
  write: (message: string) => void;
  /** Called between steps. `idle` says that no further step is waiting. */
  onPause: (idle: boolean) => void;
}

export class Executor {
  readonly #instances = new Map<number, Instance>();
  readonly #host: InstanceHost;
  /** Those whose handlers have to wait for a later pass to begin. */
  readonly #crowd: Instance[] = [];
  /** Those that were let in, and found the pass's time used up. They go first in the next. */
  readonly #heldOver: Instance[] = [];
  #beginsInPass = 0;
  #firstBeginAt: number | undefined;
  #current: Instance | undefined;
  #pauseScheduled = false;

  constructor(private readonly options: ExecutorOptions) {
    this.#host = {
      ...options,
      wake: (instance) => this.#wake(instance),
      remove: (instance) => this.#instances.delete(instance.id),
    };
  }

  /** The instance whose step, or whose step's microtasks, are running. */
  get current(): Instance | undefined {
    return this.#current;
  }

  /** Whether any instance will do something without a further message or timer. */
  get hasWork(): boolean {
    const isAtWork = (instance: Instance): boolean => instance.scheduled || instance.nativeWork > 0;
    return this.#pauseScheduled || [...this.#instances.values()].some(isAtWork);
  }

  receive(messages: ToExecutor[]): void {
    this.#leave();
    for (const message of messages) this.#route(message);
    this.#schedulePause();
  }

  dropAll(): void {
    for (const instance of this.#instances.values()) instance.drop();
  }

  #route(message: ToExecutor): void {
    if (message[0] === "open") {
      this.#instances.set(message[1], new Instance(message[1], message[2], this.#host));
      return;
    }
    const instance = this.#instances.get(message[1]);
    if (!instance) return;
    switch (message[0]) {
      case "begin":
        return instance.begin(message[2], message[3], message[4]);
      case "post":
        return instance.post(message[2]);
      case "result":
        return instance.receive(message[2], message[3], message[4]);
      case "forget":
        return instance.forget(message[2]);
      case "caughtUp":
        return instance.caughtUp();
      case "park":
        return instance.park(message[2], message[3]);
      case "drop":
        return instance.drop();
    }
  }

  #wake(instance: Instance): void {
    if (instance.scheduled || instance === this.#current) return;
    instance.scheduled = true;
    if (instance.isAboutToBegin && ++this.#beginsInPass > BEGINS_PER_PASS)
      this.#crowd.push(instance);
    else setImmediate(this.#step, instance);
  }

  readonly #step = (instance: Instance): void => {
    this.#leave();
    this.options.onPause(false);
    this.#schedulePause();
    if (instance.isAboutToBegin && !this.#hasTimeToBegin()) {
      this.#heldOver.push(instance);
      return;
    }
    instance.scheduled = false;
    this.#current = instance;
    if (this.options.enter) this.options.enter(instance);
    else instance.step();
  };

  #hasTimeToBegin(): boolean {
    const now = this.options.clock.now();
    return now - (this.#firstBeginAt ??= now) < BEGINNING_MS_PER_PASS;
  }

  #leave(): void {
    const instance = this.#current;
    if (!instance) return;
    const hasMore = instance.afterStep();
    this.#current = undefined;
    if (hasMore) this.#wake(instance);
  }

  #schedulePause(): void {
    if (this.#pauseScheduled) return;
    this.#pauseScheduled = true;
    setImmediate(() => {
      this.#pauseScheduled = false;
      this.#leave();
      this.#firstBeginAt = undefined;
      this.#crowd.unshift(...this.#heldOver.splice(0));
      const next = this.#crowd.splice(0, BEGINS_PER_PASS);
      this.#beginsInPass = next.length;
      for (const instance of next) setImmediate(this.#step, instance);
      if (next.length > 0) this.#schedulePause();
      this.options.onPause(next.length === 0);
    });
  }
}
