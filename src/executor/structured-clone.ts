import { types } from "node:util";

const nativeClone = structuredClone;

/** `structuredClone`, for which tracked state (a proxy over JSON) is a plain value. */
export function cloneThroughProxies(value: unknown, options?: StructuredSerializeOptions): unknown {
  return nativeClone(withoutProxies(value, new Map()), options);
}

function withoutProxies(value: unknown, seen: Map<unknown, unknown>): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const inner = (item: unknown): unknown => withoutProxies(item, seen);

  if (types.isMap(value)) {
    const copy = new Map();
    seen.set(value, copy);
    for (const [key, item] of value) copy.set(inner(key), inner(item));
    return copy;
  }
  if (types.isSet(value)) {
    const copy = new Set();
    seen.set(value, copy);
    for (const item of value) copy.add(inner(item));
    return copy;
  }
  const isArray = Array.isArray(value);
  if (!isArray && Object.prototype.toString.call(value) !== "[object Object]") return value;
  // Without a prototype, a key named `__proto__` is copied like any other.
  const copy = (isArray ? new Array(value.length) : Object.create(null)) as Record<string, unknown>;
  seen.set(value, copy);
  for (const [key, item] of Object.entries(value)) copy[key] = inner(item);
  return copy;
}
