/**
 * Compiles a bundle once, as a function that is called for each instance with its own globals.
 * It shares the executor's realm, so parsed JSON and encoded text have the classes it expects.
 */
import { compileFunction, runInNewContext } from "node:vm";
import type { HandlerTable } from "../protocol/contract.js";
import { isRecord } from "../protocol/json.js";
import { BUNDLE_FILENAME, PRELUDE_END } from "../protocol/manifest.js";
import { INSTANCE_GLOBALS, type InstanceGlobals, createGlobals } from "./globals.js";
import type { Instance } from "./instance.js";

const WEB_GLOBALS = `
  AbortController Blob ByteLengthQueuingStrategy CountQueuingStrategy CryptoKey CustomEvent
  DOMException Event EventTarget FormData Headers
  ReadableByteStreamController ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest
  ReadableStreamDefaultController ReadableStreamDefaultReader Request Response TextDecoder
  TextDecoderStream TextEncoder TextEncoderStream TransformStream TransformStreamDefaultController
  URL URLPattern URLSearchParams WritableStream WritableStreamDefaultController
  WritableStreamDefaultWriter atob btoa queueMicrotask`
  .trim()
  .split(/\s+/);

const languageGlobals = runInNewContext("Object.getOwnPropertyNames(globalThis)") as string[];
const shown = new Set([...languageGlobals, ...WEB_GLOBALS]);
for (const name of ["globalThis", ...INSTANCE_GLOBALS]) shown.delete(name);

/** Node's own globals, each as undefined. */
const hidden = Object.freeze(
  Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, undefined])),
);

/**
 * A bare name is looked up on the instance's `globalThis`, so that polyfills work. That is slow, so
 * the language's own names, which hot loops use and nobody replaces, are bound as parameters.
 */
const BOUND = languageGlobals.filter((name) => name !== "console" && name !== "eval");

type Scope = Record<string | symbol, unknown>;

/** Reads are lazy: some load parts of Node. */
const sharedGlobals: Scope = {};
for (const name of shown) defineLazily(sharedGlobals, name, () => Reflect.get(globalThis, name));

/** Under this key, an instance's `globalThis` has the function that gives its own globals. */
const OWN_GLOBALS = Symbol("globals");

export function compileBundle(code: string): (instance: Instance) => HandlerTable {
  const end = code.indexOf(`\n${PRELUDE_END}\n`);
  const prelude = code.slice(0, Math.max(0, end));
  const run = compile(code.slice(prelude.length), BUNDLE_FILENAME, prelude.split("\n").length - 1);

  const common = scopeOver(sharedGlobals, { Date, Math, Temporal: globalThis.Temporal });
  compile(prelude, "prelude", 0)(common);
  const parent = Object.create(common) as Scope;
  for (const name of INSTANCE_GLOBALS) {
    defineLazily(parent, name, (scope) => (scope[OWN_GLOBALS] as InstanceGlobals)(name));
  }
  return (instance) => {
    const scope = scopeOver(parent, { [OWN_GLOBALS]: createGlobals(instance) });
    run(scope);
    if (!isRecord(scope.__handlers)) {
      throw new Error("The bundle did not set globalThis.__handlers to an object of functions.");
    }
    return scope.__handlers as HandlerTable;
  };
}

/** Assigning to it changes only the scope that was assigned to. */
function defineLazily(parent: Scope, name: string, read: (scope: Scope) => unknown): void {
  Object.defineProperty(parent, name, {
    get(this: Scope): unknown {
      return read(this);
    },
    set(this: Scope, value: unknown): void {
      Object.defineProperty(this, name, { value, writable: true, configurable: true });
    },
  });
}

function scopeOver(parent: object, own: object): Scope {
  const scope = Object.assign(Object.create(parent) as Scope, own);
  scope.globalThis = scope.self = scope;
  return scope;
}

function compile(code: string, filename: string, linesBefore: number): (scope: Scope) => void {
  const options = { filename, lineOffset: linesBefore - 1 };
  // Checked alone first, so that its braces cannot close the wrapper's.
  compileFunction(`"use strict";\n${code}`, [], options);
  const bound = BOUND.filter((name) => new RegExp(`\\b${name}\\b`).test(code));
  // The inner block lets a bundle declare names that are also parameters.
  const body = `function (${bound.join(", ")}) { "use strict"; {\n${code}\n} }`;
  const wrapper = `with (arguments[0]) with (arguments[1]) return ${body}`;
  const bind = compileFunction(wrapper, [], options) as (...scopes: object[]) => () => void;
  return (scope) => {
    const values = bound.map((name) => scope[name]);
    Reflect.apply(bind(hidden, scope), scope, values);
  };
}
