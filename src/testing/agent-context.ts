/**
 * Gives an agent that a test imported the globals that a bundle would be given. While a harness is
 * open, `fetch`, `Date` and the rest are the instance's inside the agent's code, and real outside.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import {
  type GlobalName,
  INSTANCE_GLOBALS,
  type InstanceGlobals,
  createGlobals,
} from "../executor/globals.js";
import { keepBuiltInsInStep } from "../executor/in-step.js";
import type { Instance } from "../executor/instance.js";

const running = new AsyncLocalStorage<Instance | undefined>();
const globalsByInstance = new WeakMap<Instance, InstanceGlobals>();

let users = 0;
let restore: (() => void)[] = [];

export function runAsAgent(instance: Instance): void {
  running.run(instance, () => instance.step());
}

export function runAsHost(work: () => void): void {
  running.run(undefined, work);
}

/** Returns a function that puts the real globals back, once nobody needs them replaced. */
export function replaceGlobals(): () => void {
  if (users++ === 0) {
    restore = [...INSTANCE_GLOBALS.map(replaceGlobal), keepBuiltInsInStep(), catchStrayErrors()];
  }
  return () => {
    if (--users === 0) for (const undo of restore) undo();
  };
}

function replaceGlobal(name: GlobalName): () => void {
  const original = Object.getOwnPropertyDescriptor(globalThis, name);
  let outside: unknown = Reflect.get(globalThis, name);
  Object.defineProperty(globalThis, name, {
    configurable: true,
    get(): unknown {
      const instance = running.getStore();
      return instance ? globalsOf(instance)(name) : outside;
    },
    set: (value: unknown) => (outside = value),
  });
  return () => {
    if (original) Object.defineProperty(globalThis, name, original);
    else Reflect.deleteProperty(globalThis, name);
  };
}

function globalsOf(instance: Instance): InstanceGlobals {
  return globalsByInstance.getOrInsertComputed(instance, createGlobals);
}

/** An agent's unhandled rejection fails its turn, as on a server, and not the whole test run. */
function catchStrayErrors(): () => void {
  const emit = Reflect.get(process, "emit") as (...args: unknown[]) => boolean;
  function emitUnlessAgents(this: unknown, ...args: unknown[]): boolean {
    const instance = args[0] === "unhandledRejection" ? running.getStore() : undefined;
    if (!instance) return emit.apply(this, args);
    instance.fail(args[1]);
    return true;
  }
  Reflect.set(process, "emit", emitUnlessAgents);
  return () => Reflect.set(process, "emit", emit);
}
