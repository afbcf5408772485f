/** JSON merge patches (RFC 7386): objects merge, `null` removes, anything else replaces. */
import { type JsonObject, type JsonValue, isRecord } from "./json.js";

export function mergePatch(base: JsonObject, patch: JsonObject): JsonObject {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(patch)) {
    const current = merged.get(key);
    if (value === null) merged.delete(key);
    else if (isRecord(value)) merged.set(key, mergePatch(isRecord(current) ? current : {}, value));
    else merged.set(key, value);
  }
  return Object.fromEntries(merged);
}

/** The patch that turns `before` into `after`. */
export function mergeDifference(before: JsonObject, after: JsonObject): JsonObject {
  const earlier = new Map(Object.entries(before));
  const changes: [string, JsonValue][] = [];
  for (const [key, value] of Object.entries(after)) {
    const old = earlier.get(key);
    earlier.delete(key);
    if (JSON.stringify(old) === JSON.stringify(value)) continue;
    changes.push([key, isRecord(old) && isRecord(value) ? mergeDifference(old, value) : value]);
  }
  for (const key of earlier.keys()) changes.push([key, null]);
  return Object.fromEntries(changes);
}
