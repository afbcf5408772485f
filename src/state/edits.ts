/** Describes a change to the direct members of one container, and prices and spells it. */
import type { JsonObject, JsonValue, PatchOperation } from "../protocol/json.js";
import { pointerTo } from "../protocol/patch.js";
import { isArrayIndex, ownMember, type Container, type Key } from "./containers.js";
import { copyJson } from "./copy-json.js";
import { commaCount, jsonLength, keyLength } from "./json-length.js";

/** With no `before` it adds, and with no `after` it removes. An index counts earlier edits. */
export interface Edit {
  key: Key;
  before: JsonValue | undefined;
  after: JsonValue | undefined;
}

const OPERATION_OVERHEAD = '{"op":"replace","path":"","value":},'.length;

export function pointerOf(keys: readonly Key[]): string {
  let pointer = "";
  for (const key of keys) pointer += pointerTo(String(key));
  return pointer;
}

export function operationOf({ key, before, after }: Edit, parentPointer: string): PatchOperation {
  const path = parentPointer + pointerTo(String(key));
  if (after === undefined) return { op: "remove", path };
  const value = typeof after === "object" ? copyJson(after) : after;
  return { op: before === undefined ? "add" : "replace", path, value };
}

/** How many members the edits add; negative if they remove more. */
export function countChange(edits: Edit[]): number {
  let change = 0;
  for (const { before, after } of edits) {
    if (before === undefined) change++;
    if (after === undefined) change--;
  }
  return change;
}

/** How much longer the edits make the JSON of a container that has `memberCount` members. */
export function growthOf(edits: Edit[], memberCount: number): number {
  let growth = commaCount(memberCount + countChange(edits)) - commaCount(memberCount);
  for (const { key, before, after } of edits) {
    if (before !== undefined) growth -= keyLength(key) + jsonLength(before);
    if (after !== undefined) growth += keyLength(key) + jsonLength(after);
  }
  return growth;
}

/** Whether the edits that lead to `result` make a shorter patch than one `replace` with it. */
export function isShorterThanReplacing(edits: Edit[], result: Container, pointer: string): boolean {
  let length = -(OPERATION_OVERHEAD + pointer.length);
  for (const { key, after } of edits) {
    length += OPERATION_OVERHEAD + pointer.length + `/${key}`.length;
    if (after !== undefined) length += jsonLength(after);
  }
  return length < jsonLength(result, length);
}

/** The edits that put `inserted` where `removed` is, comparing the two position by position. */
export function spliceEdits(start: number, removed: JsonValue[], inserted: JsonValue[]): Edit[] {
  const edits: Edit[] = [];
  for (let offset = 0; offset < Math.max(removed.length, inserted.length); offset++) {
    const before = removed[offset];
    const after = inserted[offset];
    if (before === after) continue;
    edits.push({ key: start + Math.min(offset, inserted.length), before, after });
  }
  return edits;
}

/**
 * The edits that turn one array into another, comparing items with `===`. It takes one pass, and
 * finds the fewest edits for a filter, a slice, or items added at either end.
 */
export function arrayEdits(before: JsonValue[], after: JsonValue[]): Edit[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  const oldItems = before.slice(head, before.length - tail);
  const newItems = after.slice(head, after.length - tail);
  const lastOldIndex = lastIndexes(oldItems);
  const lastNewIndex = lastIndexes(newItems);
  const edits: Edit[] = [];
  let oldIndex = 0;
  let newIndex = 0;
  while (oldIndex < oldItems.length || newIndex < newItems.length) {
    const oldItem = oldItems[oldIndex];
    const newItem = newItems[newIndex];
    if (oldItem === newItem) {
      oldIndex++;
      newIndex++;
      continue;
    }
    const adds = newItem !== undefined && (lastOldIndex.get(newItem) ?? -1) < oldIndex;
    const isOldItemWanted = (lastNewIndex.get(oldItem) ?? -1) >= newIndex;
    const removes = oldItem !== undefined && !(adds && isOldItemWanted);
    edits.push({
      key: head + newIndex,
      before: removes ? oldItem : undefined,
      after: adds ? newItem : undefined,
    });
    if (removes) oldIndex++;
    if (adds) newIndex++;
  }
  return edits;
}

function lastIndexes(items: JsonValue[]): Map<JsonValue | undefined, number> {
  const indexes = new Map<JsonValue | undefined, number>();
  items.forEach((item, index) => indexes.set(item, index));
  return indexes;
}

/** The edits that give one object the members of another, comparing them with `===`. */
export function objectEdits(before: JsonObject, after: JsonObject): Edit[] {
  const edits: Edit[] = [];
  for (const key of Object.keys(before)) {
    if (!Object.hasOwn(after, key)) edits.push({ key, before: before[key], after: undefined });
  }
  for (const key of Object.keys(after)) {
    const old = ownMember(before, key);
    if (old !== after[key]) edits.push({ key, before: old, after: after[key] });
  }
  return edits;
}

/**
 * Whether `objectEdits` also reproduces the order of the keys, which an author can see.
 * Edits leave a key where it is and add new ones last. Integer keys always sort themselves.
 */
export function keepsKeyOrder(before: JsonObject, after: JsonObject): boolean {
  const newOrder = Object.keys(after).filter((key) => !isArrayIndex(key));
  const kept = Object.keys(before).filter((key) => Object.hasOwn(after, key) && !isArrayIndex(key));
  return kept.every((key, position) => key === newOrder[position]);
}
