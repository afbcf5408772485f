/**
 * Compiles a bundle once, as a function that is called for each instance with its own globals.
 * It shares the executor's realm, so parsed JSON and encoded text have the classes it expects.
 */
import { compileFunction, runInNewContext } from "node:vm";
import type { HandlerTable } from "../protocol/contract.js";
import { isRecord } from "../protocol/json.js";
import { BUNDLE_FILENAME } from "../protocol/manifest.js";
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
const OWN_NAMES = ["globalThis", "self", ...INSTANCE_GLOBALS];
const shown = new Set([...languageGlobals, ...WEB_GLOBALS]);
for (const name of OWN_NAMES) shown.delete(name);

/** Node's own globals. Each is shadowed by a parameter that is left undefined. */
const hidden = Object.getOwnPropertyNames(globalThis).filter(
  (name) => !shown.has(name) && !OWN_NAMES.includes(name) && /^[A-Za-z_$][\w$]*$/.test(name),
);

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

export function compileBundle(code: string): (instance: Instance) => HandlerTable {
  // The block lets a bundle declare names that are also parameters.
  const run = compileFunction(`"use strict"; {\n${code}\n}`, [...OWN_NAMES, ...hidden], {
    filename: BUNDLE_FILENAME,
    lineOffset: -1,
  });
  return (instance) => {
    const own = createGlobals(instance);
    const scope = Object.assign(Object.create(sharedGlobals) as Record<string, unknown>, own);
    scope.globalThis = scope.self = scope;
    const values = OWN_NAMES.map((name) => scope[name]);
    Reflect.apply(run, scope, values);
    if (!isRecord(scope.__handlers)) {
      throw new Error("The bundle did not set globalThis.__handlers to an object of functions.");
    }
    return scope.__handlers as HandlerTable;
  };
}
