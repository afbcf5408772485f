/**
 * Compiles a bundle once, as a function that is called for each instance with its own globals.
 * It shares the executor's realm, so parsed JSON and encoded text have the classes it expects.
 */
import { compileFunction, runInNewContext } from "node:vm";
import type { HandlerTable } from "../protocol/contract.js";
import { isRecord } from "../protocol/json.js";
import { BUNDLE_FILENAME, PRELUDE_END } from "../protocol/manifest.js";
import { INSTANCE_GLOBALS, createGlobals } from "./globals.js";
import type { Instance } from "./instance.js";

const WEB_GLOBALS = `
  AbortController Blob ByteLengthQueuingStrategy CompressionStream CountQueuingStrategy CryptoKey
  CustomEvent DOMException DecompressionStream Event EventTarget File FormData Headers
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

/** The prototype of each instance's `globalThis`. Reads are lazy: some load parts of Node. */
const sharedGlobals: object = Object.create(Object.prototype) as object;
for (const name of shown) {
  Object.defineProperty(sharedGlobals, name, {
    get: (): unknown => Reflect.get(globalThis, name),
    set(this: object, value: unknown): void {
      Object.defineProperty(this, name, { value, writable: true, configurable: true });
    },
  });
}

type Scope = Record<string, unknown>;

export function compileBundle(code: string): (instance: Instance) => HandlerTable {
  const end = code.indexOf(`\n${PRELUDE_END}\n`);
  const prelude = code.slice(0, Math.max(0, end));
  const run = compile(code.slice(prelude.length), BUNDLE_FILENAME, prelude.split("\n").length - 1);

  const common = scopeOver(sharedGlobals, { Date, Math });
  compile(prelude, "prelude", 0)(common);
  return (instance) => {
    const scope = scopeOver(common, createGlobals(instance));
    run(scope);
    if (!isRecord(scope.__handlers)) {
      throw new Error("The bundle did not set globalThis.__handlers to an object of functions.");
    }
    return scope.__handlers as HandlerTable;
  };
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
  // The inner block lets a bundle declare names that are also parameters.
  const body = `function (${BOUND.join(", ")}) { "use strict"; {\n${code}\n} }`;
  const wrapper = `with (arguments[0]) with (arguments[1]) return ${body}`;
  const bind = compileFunction(wrapper, [], options) as (...scopes: object[]) => () => void;
  return (scope) => {
    const values = BOUND.map((name) => scope[name]);
    Reflect.apply(bind(hidden, scope), scope, values);
  };
}
