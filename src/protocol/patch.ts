/**
 * Applies the `add`, `replace` and `remove` operations of RFC 6902. Patches may come from
 * untrusted code, so each operation is checked and only own properties are read or written.
 */
import { isRecord, type JsonObject, type JsonValue, type PatchOperation } from "./json.js";

type Container = JsonObject | JsonValue[];

const ARRAY_INDEX = /^(0|[1-9]\d*)$/;
const BAD_ESCAPE = /~(?![01])/;
/** Stepping over more items than this is slower than starting another splice. */
const MAX_SKIPPED_ITEMS = 256;
/** Spread arguments go on the call stack. */
const MAX_SPREAD_ITEMS = 10_000;

export class PatchError extends Error {
  override readonly name = "PatchError";
}

/**
 * Changes `document` in place, and makes the patch's values part of it.
 * After a `PatchError` the document is partly patched and must be discarded.
 */
export function applyPatch(document: JsonObject, patch: readonly PatchOperation[]): void {
  apply(document, patch, (container) => container);
}

/** Returns the patched document, which shares every unchanged part with `document`. */
export function patched(document: JsonObject, patch: readonly PatchOperation[]): JsonObject {
  const result = { ...document };
  const copies = new Set<Container>();
  apply(result, patch, (container) => {
    if (copies.has(container)) return container;
    const copy = Array.isArray(container) ? container.slice() : { ...container };
    copies.add(copy);
    return copy;
  });
  return result;
}

/** The key of the document that a path starts with: `"a/b"` for `"/a~1b/0"`. */
export function topLevelKey(path: string): string {
  const end = path.indexOf("/", 1);
  return unescapeKey(end < 0 ? path.slice(1) : path.slice(1, end));
}

/** The path segment for a key: `"/a~1b"` for `"a/b"`. */
export function pointerTo(key: string): string {
  if (!key.includes("~") && !key.includes("/")) return `/${key}`;
  return `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/** Like `object[key] = value`, except that `"__proto__"` is a key like any other. */
export function setOwn(object: JsonObject, key: string, value: JsonValue): void {
  if (key !== "__proto__") {
    object[key] = value;
    return;
  }
  const descriptor = { value, writable: true, enumerable: true, configurable: true };
  Object.defineProperty(object, key, descriptor);
}

/** Like `array.splice(start, count, ...items)`, for any number of items. */
export function spliceAll<T>(array: T[], start: number, count: number, items: T[]): void {
  if (start === 0 && count === 1 && items.length === 0) {
    // Unlike splice, shift can drop the first item without moving the others.
    array.shift();
    return;
  }
  array.splice(start, count, ...items.slice(0, MAX_SPREAD_ITEMS));
  for (let done = MAX_SPREAD_ITEMS; done < items.length; done += MAX_SPREAD_ITEMS) {
    array.splice(start + done, 0, ...items.slice(done, done + MAX_SPREAD_ITEMS));
  }
}

function apply(
  document: JsonObject,
  patch: readonly PatchOperation[],
  writable: (container: Container) => Container,
): void {
  const received: unknown = patch;
  if (!Array.isArray(received)) throw new PatchError("A patch must be an array.");
  // Neighbouring operations often change the same parent.
  let parentPath = "";
  let parent: Container = document;
  let splice: PendingSplice | undefined;
  for (const operation of patch) {
    checkShape(operation);
    const lastSlash = operation.path.lastIndexOf("/");
    const path = operation.path.slice(0, lastSlash);
    const key = unescapeKey(operation.path.slice(lastSlash + 1));

    if (path !== parentPath) {
      splice?.flush();
      parent = descend(document, (parentPath = path), operation, writable);
      splice = Array.isArray(parent) ? new PendingSplice(parent) : undefined;
    }
    if (splice) splice.change(key, operation);
    else changeObject(parent as JsonObject, key, operation);
  }
  splice?.flush();
}

function checkShape(operation: unknown): void {
  if (!isRecord(operation) || typeof operation.path !== "string") {
    throw new PatchError("A patch operation must be an object with a path.");
  }
  const { op, path, value } = operation;
  if (op !== "add" && op !== "replace" && op !== "remove") {
    throw new PatchError(`The operation on "${path}" must be add, replace or remove.`);
  }
  if (!path.startsWith("/") || BAD_ESCAPE.test(path)) {
    throw refusal({ op, path }, "the path is not a JSON Pointer below the root");
  }
  if (op !== "remove" && value === undefined) throw refusal({ op, path }, "it has no value");
}

function descend(
  document: JsonObject,
  path: string,
  operation: PatchOperation,
  writable: (container: Container) => Container,
): Container {
  let parent: Container = document;
  for (const segment of path.split("/").slice(1)) {
    const key = unescapeKey(segment);
    const members = parent as JsonObject;
    const child = Object.hasOwn(members, key) ? members[key] : undefined;
    if (typeof child !== "object" || child === null) {
      throw refusal(operation, `there is no object or array at "${key}"`);
    }
    parent = writable(child);
    if (parent !== child) setOwn(members, key, parent);
  }
  return parent;
}

function changeObject(object: JsonObject, key: string, operation: PatchOperation): void {
  if (operation.op !== "add" && !Object.hasOwn(object, key)) {
    throw refusal(operation, "there is no such key");
  }
  if (operation.op === "remove") delete object[key];
  else setOwn(object, key, operation.value);
}

/** Gathers operations that move forward through one array, so that its tail moves only once. */
class PendingSplice {
  private start = 0;
  private removed = 0;
  private inserted: JsonValue[] = [];

  constructor(private readonly array: JsonValue[]) {}

  change(key: string, operation: PatchOperation): void {
    const length = this.array.length - this.removed + this.inserted.length;
    const lastIndex = operation.op === "add" ? length : length - 1;
    const index = key === "-" ? length : Number(key);
    if ((key !== "-" && !ARRAY_INDEX.test(key)) || index > lastIndex) {
      throw refusal(operation, `an array of ${length} items has no such index`);
    }
    this.moveTo(index);
    if (operation.op !== "add") this.removed++;
    if (operation.op !== "remove") this.inserted.push(operation.value);
  }

  flush(): void {
    if (this.removed === 0 && this.inserted.length === 0) return;
    spliceAll(this.array, this.start, this.removed, this.inserted);
    this.removed = 0;
    this.inserted = [];
  }

  private moveTo(index: number): void {
    const skipped = index - this.start - this.inserted.length;
    const isEmpty = this.removed === 0 && this.inserted.length === 0;
    if (isEmpty || skipped < 0 || skipped > MAX_SKIPPED_ITEMS) {
      this.flush();
      this.start = index;
      return;
    }
    for (let step = 0; step < skipped; step++) {
      this.inserted.push(this.array[this.start + this.removed++]!);
    }
  }
}

function unescapeKey(segment: string): string {
  return segment.includes("~") ? segment.replaceAll("~1", "/").replaceAll("~0", "~") : segment;
}

function refusal(operation: { op: string; path: string }, reason: string): PatchError {
  return new PatchError(`Cannot ${operation.op} "${operation.path}": ${reason}.`);
}
