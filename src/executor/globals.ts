/** The globals that each instance has to itself: its clock, timers, random values and I/O. */
import { formatWithOptions, types } from "node:util";
import type { LogLevel } from "../protocol/executor-messages.js";
import { createCompressionStream, createDecompressionStream } from "./compression.js";
import { createFetch } from "./fetch.js";
import type { Instance } from "./instance.js";
import { cloneThroughProxies } from "./structured-clone.js";

// Captured now, because the test harness replaces the real globals with these.
const real = { Date, Math, Temporal: globalThis.Temporal, crypto, AbortSignal, File };

const MAX_RANDOM_BYTES = 65_536;
const INSPECT_OPTIONS = { customInspect: false, depth: 4 };

const MAKERS = {
  AbortSignal: createAbortSignal,
  CompressionStream: createCompressionStream,
  Date: createDate,
  DecompressionStream: createDecompressionStream,
  File: createFile,
  Math: createMath,
  Temporal: createTemporal,
  clearInterval: createClearTimer,
  clearTimeout: createClearTimer,
  console: createConsole,
  context: ({ context }: Instance) => context,
  crypto: createCrypto,
  fetch: createFetch,
  performance: createPerformance,
  setInterval: (instance: Instance) => createSetTimer(instance, true),
  setTimeout: (instance: Instance) => createSetTimer(instance, false),
  structuredClone: () => cloneThroughProxies,
};

export type GlobalName = keyof typeof MAKERS;
export type InstanceGlobals = (name: GlobalName) => unknown;

export const INSTANCE_GLOBALS = Object.keys(MAKERS) as GlobalName[];

/** Each is made at its first use: together they weigh as much as the rest of a small instance. */
export function createGlobals(instance: Instance): InstanceGlobals {
  const made: Partial<Record<GlobalName, unknown>> = {};
  return (name) => (made[name] ??= MAKERS[name](instance));
}

function createSetTimer({ timers }: Instance, repeats: boolean): unknown {
  return (callback: unknown, delay: unknown, ...args: unknown[]) =>
    timers.set(callback, delay, args, repeats);
}

function createClearTimer({ timers }: Instance): unknown {
  return (id: unknown) => timers.clear(id);
}

function createMath(instance: Instance): unknown {
  const random = (): number => instance.scope.random("fraction").fraction();
  return Object.assign(Object.create(real.Math) as object, { random });
}

function createPerformance(instance: Instance): unknown {
  const origin = instance.origin ?? 0;
  return { timeOrigin: origin, now: () => instance.scope.now - origin };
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

function createTemporal(instance: Instance): unknown {
  // Node can be built without it.
  if (!real.Temporal) return undefined;
  const { Instant, Now } = real.Temporal;
  const instant = (): Temporal.Instant => Instant.fromEpochMilliseconds(instance.scope.now);
  const zoned = (zone: Temporal.TimeZoneLike = Now.timeZoneId()): Temporal.ZonedDateTime =>
    instant().toZonedDateTimeISO(zone);
  const now: typeof Now = {
    instant,
    timeZoneId: Now.timeZoneId,
    zonedDateTimeISO: zoned,
    plainDateTimeISO: (zone) => zoned(zone).toPlainDateTime(),
    plainDateISO: (zone) => zoned(zone).toPlainDate(),
    plainTimeISO: (zone) => zoned(zone).toPlainTime(),
  };
  return Object.assign(Object.create(real.Temporal) as object, { Now: now });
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

function createFile(instance: Instance): unknown {
  return new Proxy(real.File, {
    construct(target, [parts, name, options]: [unknown, unknown, FilePropertyBag?], newTarget) {
      const { type, endings, lastModified = instance.scope.now } = options ?? {};
      const args = [parts, name, { type, endings, lastModified }];
      return Reflect.construct(target, args, newTarget) as File;
    },
  });
}

function createCrypto(instance: Instance): unknown {
  return {
    randomUUID: () => instance.scope.random("uuid").uuid(),
    getRandomValues(array: unknown): unknown {
      if (!types.isTypedArray(array) || array.byteLength > MAX_RANDOM_BYTES) {
        throw new TypeError(`getRandomValues fills a typed array of up to 65,536 bytes.`);
      }
      const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      bytes.set(instance.scope.random("bytes").bytes(bytes.length));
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
