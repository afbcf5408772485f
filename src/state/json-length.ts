import type { JsonValue } from "../protocol/json.js";
import type { Key } from "./containers.js";

/**
 * The length of `JSON.stringify(value)`, with an escaped character counted as one. Looking for
 * escapes would make `state.text += token` cost the whole text each time.
 *
 * Counting may stop early once the length is known to exceed `enough`.
 */
export function jsonLength(value: JsonValue, enough = Infinity): number {
  if (typeof value === "string") return value.length + '""'.length;
  if (typeof value !== "object" || value === null) return String(value).length;

  let length = "[]".length;
  if (Array.isArray(value)) {
    length += commaCount(value.length);
    for (const item of value) {
      if (length > enough) break;
      length += jsonLength(item, enough - length);
    }
  } else {
    const keys = Object.keys(value);
    length += commaCount(keys.length);
    for (const key of keys) {
      if (length > enough) break;
      length += keyLength(key) + jsonLength(value[key]!, enough - length);
    }
  }
  return length;
}

export function keyLength(key: Key): number {
  return typeof key === "string" ? key.length + '"":'.length : 0;
}

export function commaCount(memberCount: number): number {
  return Math.max(memberCount - 1, 0);
}
