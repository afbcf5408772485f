/**
 * Applies the server's patches to a page's state. The server has checked and explained its agent's
 * patches already, so all that is left to find is that one does not fit this copy of the state.
 */
import type { JsonObject, JsonValue, PatchOperation } from "../../protocol/json.js";
import { setOwn, unescapeKey } from "../../protocol/patch.js";

/** The result shares every unchanged part with `state`. There is none if the patch does not fit. */
export function tryPatch(state: JsonObject, patch: PatchOperation[]): JsonObject | undefined {
  const result = { ...state };
  const copies = new Set<JsonValue>();
  for (const operation of patch) {
    const keys = operation.path.split("/").slice(1).map(unescapeKey);
    const lastKey = keys.pop()!;
    let parent = result;
    for (const key of keys) {
      const child = Object.hasOwn(parent, key) && parent[key];
      if (!child || typeof child !== "object") return undefined;
      if (!copies.has(child)) {
        copies.add((parent[key] = Array.isArray(child) ? [...child] : { ...child }));
      }
      parent = parent[key] as JsonObject;
    }
    if (!change(parent, lastKey, operation)) return undefined;
  }
  return result;
}

/** Returns whether the operation fitted. */
function change(parent: JsonObject | JsonValue[], key: string, operation: PatchOperation): boolean {
  const { op } = operation;
  if (op !== "add" && !Object.hasOwn(parent, key)) return false;
  if (Array.isArray(parent)) {
    const index = key === "-" ? parent.length : Number(key);
    if (!(index <= parent.length)) return false;
    parent.splice(index, op === "add" ? 0 : 1, ...(op === "remove" ? [] : [operation.value]));
  } else if (op === "remove") {
    delete parent[key];
  } else {
    setOwn(parent, key, operation.value);
  }
  return true;
}
