/** The globals that each instance has to itself: its clock, timers, random values and I/O. */
import { formatWithOptions, types } from "node:util";
import type { LogLevel } from "../protocol/executor-messages.js";
import { createFetch } from "./fetch.js";
import type { Instance } from "./instance.js";
import { cloneThroughProxies } from "./structured-clone.js";

// Captured now, because the test harness replaces the real globals with these.
const real = { Date, Math, crypto, AbortSignal };

const MAX_RANDOM_BYTES = 65_536;
const INSPECT_OPTIONS = { customInspect: false, depth: 4 };

export const INSTANCE_GLOBALS = [
  "AbortSignal",
  "Date",
  "Math",
  "clearInterval",
  "clearTimeout",
  "console",
  "context",
  "crypto",
  "fetch",
  "performance",
  "setInterval",
  "setTimeout",
  "structuredClone",
] as const;

export type InstanceGlobals = Record<(typeof INSTANCE_GLOBALS)[number], unknown>;

export function createGlobals(instance: Instance): InstanceGlobals {
  const { timers } = instance;
  const clear = (id: unknown): void => timers.clear(id);
  const origin = instance.origin ?? 0;
  return {
    AbortSignal: createAbortSignal(instance),
    Date: createDate(instance),
    Math: Object.assign(Object.create(real.Math) as object, {
      random: () => instance.scope.random.fraction(),
    }),
    clearInterval: clear,
    clearTimeout: clear,
    console: createConsole(instance),
    context: instance.context,
    crypto: createCrypto(instance),
    fetch: createFetch(instance),
    performance: { timeOrigin: origin, now: () => instance.scope.now - origin },
    setInterval: (callback: unknown, delay: unknown, ...args: unknown[]) =>
      timers.set(callback, delay, args, true),
    setTimeout: (callback: unknown, delay: unknown, ...args: unknown[]) =>
      timers.set(callback, delay, args, false),
    structuredClone: cloneThroughProxies,
  };
}

function createDate(instance: Instance): unknown {
  function InstanceDate(...args: unknown[]): unknown {
    if (!new.target) return new real.Date(instance.scope.now).toString();
    return Reflect.construct(real.Date, args.length > 0 ? args : [instance.scope.now], new.target);
  }
  // Its own prototype, so that `date.constructor` is this one. Dates from elsewhere still count.
  InstanceDate.prototype = Object.create(real.Date.prototype) as Date;
  Object.defineProperty(InstanceDate.prototype, "constructor", {
    value: InstanceDate,
    writable: true,
  });
  Object.defineProperty(InstanceDate, "name", { value: "Date" });
  Object.defineProperty(InstanceDate, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      return Function.prototype[Symbol.hasInstance].call(
        this === InstanceDate ? real.Date : this,
        value,
      );
    },
  });
  InstanceDate.now = (): number => instance.scope.now;
  InstanceDate.parse = real.Date.parse;
  InstanceDate.UTC = real.Date.UTC;
  return InstanceDate;
}

function createAbortSignal(instance: Instance): unknown {
  const timeout = (ms: number): AbortSignal => {
    const controller = new AbortController();
    const reason = new DOMException("The operation timed out.", "TimeoutError");
    instance.timers.set(() => controller.abort(reason), ms, [], false);
    return controller.signal;
  };
  return new Proxy(real.AbortSignal, {
    get: (target, name): unknown => (name === "timeout" ? timeout : Reflect.get(target, name)),
  });
}

function createCrypto(instance: Instance): unknown {
  return {
    randomUUID: () => instance.scope.random.uuid(),
    getRandomValues(array: unknown): unknown {
      if (!types.isTypedArray(array) || array.byteLength > MAX_RANDOM_BYTES) {
        throw new TypeError(`getRandomValues fills a typed array of up to 65,536 bytes.`);
      }
      const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      bytes.set(instance.scope.random.bytes(bytes.length));
      return array;
    },
    subtle: new Proxy(Object.create(null) as object, {
      get(_target, name): unknown {
        const { subtle } = real.crypto;
        const method: unknown = Reflect.get(subtle, name);
        if (typeof method !== "function") return method;
        return (...args: unknown[]) =>
          instance.awaitNative(String(name), method.apply(subtle, args) as Promise<unknown>);
      },
    }),
  };
}

function createConsole(instance: Instance): unknown {
  const at =
    (level: LogLevel) =>
    (...args: unknown[]): void =>
      instance.log(level, () => formatWithOptions(INSPECT_OPTIONS, ...args));
  const [debug, info, error] = [at("debug"), at("info"), at("error")];
  return {
    ...UNSHOWN_CONSOLE_METHODS,
    debug,
    info,
    error,
    warn: at("warn"),
    log: info,
    dir: info,
    table: info,
    group: info,
    groupCollapsed: info,
    trace: debug,
    assert(condition: unknown, ...args: unknown[]): void {
      if (!condition) error("Assertion failed", ...args);
    },
  };
}

/** These arrange a terminal or time things, which a log with a stepped clock cannot show. */
const UNSHOWN_CONSOLE_METHODS = Object.fromEntries(
  ["clear", "count", "countReset", "groupEnd", "time", "timeEnd", "timeLog"].map((name) => [
    name,
    (): void => {},
  ]),
);
