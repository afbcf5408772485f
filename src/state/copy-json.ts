import type { JsonObject, JsonValue } from "../protocol/json.js";
import { setOwn } from "../protocol/patch.js";
import { isArrayIndex, type Container, type Key } from "./containers.js";
import { below, ROOT, StateValueError, type Location } from "./errors.js";
import { unwrap } from "./node.js";

const MAX_DEPTH = 100;

const REMEDIES = new Map([
  ["Date", "Store date.toISOString() or date.getTime() instead."],
  ["Map", "Store Object.fromEntries(map) instead."],
  ["Set", "Store [...set] instead."],
  ["Promise", "Await it, and store the result."],
]);
const PLAIN_DATA_REMEDY = "Store plain objects, arrays, strings, numbers, booleans or null.";

/** Offered each direct member of the copied value. What it returns is used instead of a copy. */
export type Keep = (member: unknown, key: Key) => Container | undefined;

/**
 * A deep copy that `JSON.stringify` and `JSON.parse` would give back unchanged. Keys set to
 * `undefined` are dropped and -0 becomes 0. Anything else that JSON would change throws a
 * `StateValueError`, which names its path below `location`.
 */
export function copyJson(value: unknown, location: Location = ROOT, keep?: Keep): JsonValue {
  return new Copier(location, keep).copy(value);
}

/** `copyJson` for a whole state, which has to be an object. */
export function copyState(value: unknown): JsonObject {
  const copy = copyJson(value);
  if (typeof copy === "object" && copy !== null && !Array.isArray(copy)) return copy;
  const kind = Array.isArray(copy) ? "an array" : JSON.stringify(copy);
  throw new TypeError(`The state must be an object, not ${kind}. Put that value under a key.`);
}

class Copier {
  private readonly keys: Key[] = [];
  private readonly ancestors: object[] = [];

  constructor(
    private readonly location: Location,
    private readonly keep: Keep | undefined,
  ) {}

  copy(value: unknown): JsonValue {
    switch (typeof value) {
      case "string":
      case "boolean":
        return value;
      case "number":
        if (Number.isFinite(value)) return value === 0 ? 0 : value;
        throw this.refusal(`be ${value}`, "Store a finite number or null instead.");
      case "object":
        return value === null ? null : this.copyContainer(unwrap(value));
      case "undefined":
        throw this.refusal("be undefined", "Store null instead, or leave the item out.");
      case "bigint":
        throw this.refusal("be a BigInt", "Store String(value) or Number(value) instead.");
      default:
        throw this.refusal(`be a ${typeof value}`, PLAIN_DATA_REMEDY);
    }
  }

  private copyContainer(source: object): Container {
    if (!isPlain(source)) {
      const name = source.constructor?.name || "a class";
      throw this.refusal(`be an instance of ${name}`, REMEDIES.get(name) ?? PLAIN_DATA_REMEDY);
    }
    if (this.ancestors.includes(source)) {
      throw this.refusal("be part of a cycle", "Store an id instead of the reference.");
    }
    if (this.location.keys.length + this.keys.length >= MAX_DEPTH) {
      throw this.refusal(`be nested over ${MAX_DEPTH} levels deep`, "Store it in a flatter shape.");
    }
    this.ancestors.push(source);
    const copy = Array.isArray(source) ? this.copyArray(source) : this.copyObject(source);
    this.ancestors.pop();
    return copy;
  }

  private copyArray(source: unknown[]): JsonValue[] {
    const copy: JsonValue[] = [];
    for (let index = 0; index < source.length; index++) {
      const item = source[index];
      if (item === undefined && !(index in source)) throw holeError(this.here(index));
      copy.push(this.copyMember(item, index));
    }
    // Indexes are listed first, so any other key comes last.
    const lastKey = Object.keys(source).at(-1);
    if (lastKey !== undefined && !isArrayIndex(lastKey)) throw arrayKeyError(this.here(lastKey));
    return copy;
  }

  private copyObject(source: object): JsonObject {
    const copy: JsonObject = {};
    for (const key of Object.keys(source)) {
      const member = (source as Record<string, unknown>)[key];
      if (member !== undefined) setOwn(copy, key, this.copyMember(member, key));
    }
    return copy;
  }

  private copyMember(member: unknown, key: Key): JsonValue {
    const kept = this.keys.length === 0 ? this.keep?.(member, key) : undefined;
    if (kept) return kept;
    this.keys.push(key);
    const copy = this.copy(member);
    this.keys.pop();
    return copy;
  }

  private here(...keys: Key[]): Location {
    return below(this.location, ...this.keys, ...keys);
  }

  private refusal(problem: string, remedy: string): StateValueError {
    return new StateValueError(this.here(), problem, remedy);
  }
}

/** Goes by the shape of the prototype chain, since the value may come from another realm. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  if (Array.isArray(value)) return Array.isArray(prototype);
  return prototype === Object.prototype || !prototype || !Object.getPrototypeOf(prototype);
}

export function holeError(location: Location): StateValueError {
  const remedy = "Add items with push(), remove them with splice(), or store null.";
  return new StateValueError(location, "be a hole in an array", remedy);
}

export function arrayKeyError(location: Location): StateValueError {
  const remedy = "Use an object for named keys, or keep only the items with [...array].";
  return new StateValueError(location, "be a named key of an array", remedy);
}
