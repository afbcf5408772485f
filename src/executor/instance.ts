/**
 * One evaluation of the bundle, for one conversation. It runs one step at a time: the start of a
 * handler, or a delivery. The executor lets the microtasks drain between steps.
 */
import { hash } from "node:crypto";
import { Alarm, type Clock } from "../protocol/clock.js";
import {
  ENDPOINTS,
  type HandlerTable,
  type HostContext,
  type HostEvent,
  type InstanceData,
} from "../protocol/contract.js";
import { type Call, READ_METHODS } from "../protocol/effects.js";
import { type ErrorInfo, type Outcome, describeError, reviveError } from "../protocol/errors.js";
import {
  type FromExecutor,
  LIST_HANDLERS,
  type LogLevel,
  type Post,
  type ScopeStart,
} from "../protocol/executor-messages.js";
import { Deliveries, type Wait } from "./deliveries.js";
import { ReadHistory } from "./read-history.js";
import { Scope } from "./scope.js";
import { Timers } from "./timers.js";

/** Added to each message's length, so that a flood of tiny ones meets the limit as quickly. */
const MESSAGE_COST_BYTES = 100;
const CANCELLATIONS = ["AbortError", "RequestCancelledError"];
const MAX_LOG_LINES = 10_000;
const MAX_LOG_CHARS = 16_384;

export interface InstanceHost {
  readonly clock: Clock;
  readonly outputLimitBytes: number;
  evaluate(instance: Instance): HandlerTable;
  write(message: string): void;
  /** Asks for `step` to be called soon. */
  wake(instance: Instance): void;
  remove(instance: Instance): void;
}

interface CallWait extends Wait {
  settle?: (resolve: (value: unknown) => void, reject: (error: unknown) => void) => void;
}

export interface PendingCall {
  key: string;
  result: Promise<unknown>;
}

export class Instance {
  readonly context: HostContext;
  readonly timers: Timers;
  scope = new Scope({ tag: "", seed: "", now: 0 });
  /** When the first scope began: the origin of `performance.now()`. */
  origin: number | undefined;
  /** For the executor: a step is already asked for. */
  scheduled = false;
  nativeWork = 0;

  readonly #deliveries = new Deliveries();
  readonly #alarm: Alarm;
  #handlers: HandlerTable | undefined;
  #reads: ReadHistory | undefined;
  #start: (() => unknown) | undefined;
  #deferred: (() => void)[] = [];
  /** This step ran before, so its log lines have been shown. */
  #repeating = false;
  #gone = false;

  constructor(
    readonly id: number,
    data: InstanceData,
    private readonly host: InstanceHost,
  ) {
    this.timers = new Timers(this.#deliveries, () => this.scope);
    this.#alarm = new Alarm(host.clock, () => host.wake(this));
    this.context = {
      ...data,
      endpoints: ENDPOINTS,
      auth: { authorization: `Instance ${id}` },
      port: {
        send: (effect) => this.send(effect),
        call: (effect) => this.call(effect).result,
        defer: (callback) => {
          this.#deferred.push(callback);
          host.wake(this);
        },
      },
    };
  }

  begin(start: ScopeStart, handler: string, event: HostEvent): void {
    this.scope = new Scope(start);
    this.origin ??= start.now;
    this.timers.passTo(this.scope);
    this.#deliveries.follow(start.replay);
    if (start.replay) this.#reads ??= new ReadHistory();
    this.#reads?.begin(start.replay);
    this.#repeating = start.replay !== undefined;
    this.#start = () => this.#invoke(handler, event);
    this.host.wake(this);
  }

  post({ tag, key, handler, event, final }: Post): void {
    const { scope } = this;
    if (scope.tag !== tag || scope.ended) return;
    if (final) scope.endsTimers = true;
    const deliver = (): void => {
      Promise.resolve(this.#invoke(handler, event)).catch((error) => this.fail(error));
    };
    // New config goes first, or a sleeping turn would get the answer that woke it before it.
    const at = event.config ? 0 : Math.min(event.ts, this.host.clock.now());
    this.#deliveries.add({ kind: "post", key, at, deliver });
    this.host.wake(this);
  }

  receive(key: string, at: number, outcome: Outcome): void {
    if (CANCELLATIONS.includes(outcome.error?.name ?? "")) {
      // Once its handler has ended, nobody waits to hear it, and it would go unhandled in the next.
      if (this.scope.ended || !key.startsWith(`${this.scope.tag}:`)) return this.forget(key);
      this.scope.cancelled.push(key);
    }
    this.#complete(key, at, (resolve, reject) => {
      if (outcome.error) reject(reviveError(outcome.error));
      else resolve(outcome.value);
    });
  }

  forget(key: string): void {
    const wait = this.#deliveries.get(key);
    if (wait) this.#deliveries.remove(wait);
  }

  caughtUp(): void {
    this.#deliveries.caughtUp();
    this.host.wake(this);
  }

  park(calls: string[], notBefore: number): void {
    if (this.scope.ended || this.scheduled) return;
    let wakeAt = Infinity;
    for (const wait of this.#deliveries.all()) {
      if (wait.kind === "timer") {
        // A heartbeat from before the turn does not keep it awake while it waits for an answer.
        const isIgnored = calls.length > 0 && this.timers.isInheritedInterval(wait, this.scope);
        if (!isIgnored) wakeAt = Math.min(wakeAt, wait.at);
      } else if (wait.at !== Infinity || !calls.includes(wait.key)) {
        return;
      }
    }
    if (wakeAt < notBefore) return;
    this.#report(["parked", this.id, wakeAt === Infinity ? null : wakeAt]);
    this.drop();
  }

  drop(): void {
    this.#gone = true;
    this.#alarm.clear();
    this.host.remove(this);
  }

  fail(thrown: unknown): void {
    if (this.#gone) return;
    this.#runDeferred();
    this.#abort(describeError(thrown));
  }

  get isAboutToBegin(): boolean {
    return this.#start !== undefined;
  }

  step(): void {
    if (this.#gone) return;
    const { scope } = this;
    const start = this.#start;
    if (start) {
      this.#start = undefined;
      this.#report(["began", this.id]);
      Promise.try(start).then(
        (value) => this.#conclude(scope, { value }),
        (error) => this.#conclude(scope, { error: describeError(error) }),
      );
      return;
    }
    const delivery = this.#deliveries.peek(this.host.clock.now());
    if (!delivery) return;
    this.#deliveries.take(delivery);
    scope.now = Math.max(scope.now, delivery.now ?? 0);
    this.#repeating = delivery.recorded;
    try {
      if (!delivery.recorded && !delivery.isOutOfOrder && !scope.ended) {
        this.#charge(["delivered", this.id, delivery.wait.key, scope.now]);
      }
      delivery.wait.deliver();
    } catch (error) {
      this.fail(error);
    }
  }

  /** Called when a step's microtasks have drained. Returns whether another step is ready. */
  afterStep(): boolean {
    this.#runDeferred();
    if (this.#gone) return false;
    if (this.scope.outcome && !this.scope.ended) this.#end(this.scope.outcome);
    if (this.#start) return true;
    if (this.#deliveries.size === 0) return false;
    const now = this.host.clock.now();
    if (this.#deliveries.peek(now)) return true;
    // A replay that is waiting for a result leaves overdue timers until that result wakes it.
    if (this.#deliveries.nextTime > now) this.#alarm.ringBy(this.#deliveries.nextTime);
    return false;
  }

  send(effect: unknown): void {
    this.#charge(["send", this.id, effect]);
  }

  /** `identity` is what makes two calls the same call, if that is less than the whole effect. */
  call(effect: Call, identity?: unknown): PendingCall {
    this.#runDeferred();
    const json = JSON.stringify(effect);
    const digest = hash("sha256", identity ? JSON.stringify(identity) : json, "base64url");
    const key = this.#keyFor(effect, digest.slice(0, 16));
    this.#chargeJson(`["call",${this.id},${JSON.stringify(key)},${json}]`);
    return { key, result: this.#await(key) };
  }

  cancel(key: string): void {
    if (this.#gone) return;
    this.forget(key);
    this.#report(["cancel", this.id, key]);
  }

  /** Turns work done on another thread into a delivery, so that it has a place in the order. */
  awaitNative(name: string, work: Promise<unknown>): Promise<unknown> {
    const key = this.scope.nextKey(`${this.scope.tag}:${name}`);
    this.nativeWork++;
    const complete = (): void => {
      this.nativeWork--;
      this.#complete(key, this.host.clock.now(), (resolve) => resolve(work));
    };
    work.then(complete, complete);
    return this.#await(key);
  }

  log(level: LogLevel, format: () => string): void {
    if (this.#gone || this.#repeating) return;
    const line = ++this.scope.logLines;
    if (line > MAX_LOG_LINES + 1) return;
    const text = line > MAX_LOG_LINES ? "Further lines of this turn are dropped." : format();
    const shown = text.length > MAX_LOG_CHARS ? `${text.slice(0, MAX_LOG_CHARS)}…` : text;
    this.#charge(["log", this.id, level, shown]);
  }

  #keyFor(effect: Call, digest: string): string {
    const { scope } = this;
    const name = `${scope.tag}:${effect.kind}:${digest}`;
    const isRead = effect.kind === "fetch" && READ_METHODS.includes(effect.method);
    if (!isRead) return scope.nextKey(name);
    return (this.#reads ??= new ReadHistory()).nextKey(scope, name, digest, effect.headers ?? []);
  }

  #invoke(name: string, event: HostEvent): unknown {
    const handlers = (this.#handlers ??= this.host.evaluate(this));
    if (name === LIST_HANDLERS) return Object.keys(handlers);
    return Object.hasOwn(handlers, name) ? handlers[name]!(event, this.context) : undefined;
  }

  #conclude(scope: Scope, outcome: Outcome): void {
    scope.outcome = outcome;
    this.host.wake(this);
  }

  #end(outcome: Outcome): void {
    const { scope } = this;
    scope.ended = true;
    if (scope.endsTimers) this.timers.clearSetIn(scope);
    for (const key of scope.cancelled) this.forget(key);
    this.#deliveries.follow(undefined);
    for (const wait of this.#deliveries.all()) {
      if (wait.kind === "post") this.#deliveries.remove(wait);
    }
    try {
      this.#report(["ended", this.id, outcome]);
    } catch (error) {
      this.#report(["ended", this.id, { error: describeError(error) }]);
    }
  }

  #await(key: string): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const deliver = (): void => wait.settle?.(resolve, reject);
      const wait: CallWait = { kind: "call", key, at: Infinity, deliver };
      this.#deliveries.add(wait);
    });
  }

  #complete(key: string, at: number, settle: CallWait["settle"]): void {
    const wait: CallWait | undefined = this.#deliveries.get(key);
    if (!wait || wait.settle) return;
    this.#deliveries.remove(wait);
    wait.settle = settle;
    wait.at = Math.min(at, this.host.clock.now());
    this.#deliveries.add(wait);
    this.host.wake(this);
  }

  #runDeferred(): void {
    try {
      for (let next = this.#deferred.shift(); next; next = this.#deferred.shift()) next();
    } catch (error) {
      this.#abort(describeError(error));
    }
  }

  #abort(error: ErrorInfo): void {
    if (this.#gone) return;
    this.#report(["fault", this.id, error]);
    this.drop();
  }

  #report(message: FromExecutor): void {
    this.host.write(JSON.stringify(message));
  }

  /** Reports something that the code caused. Throws once the instance is gone, to unwind it. */
  #charge(message: FromExecutor): void {
    this.#chargeJson(JSON.stringify(message));
  }

  #chargeJson(json: string): void {
    if (!this.#gone) {
      const limit = this.host.outputLimitBytes;
      this.scope.outputBytes += json.length + MESSAGE_COST_BYTES;
      if (this.scope.outputBytes <= limit) return this.host.write(json);
      this.#abort({
        name: "OutputLimitError",
        message:
          `The turn produced more than ${limit} bytes of messages, events and state changes. ` +
          "Look for a loop that does not end, or raise limits.outputBytes.",
      });
    }
    throw new Error("This instance has been stopped.");
  }
}
