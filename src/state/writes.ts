/**
 * Every way in which state changes. A write is validated and its size reserved before anything is
 * touched, so a refused write changes nothing. Its operations are recorded last.
 */
import type { JsonObject, JsonValue } from "../protocol/json.js";
import { setOwn, spliceAll } from "../protocol/patch.js";
import { isContainer, isSameKind, ownMember, type Container, type Key } from "./containers.js";
import { copyJson } from "./copy-json.js";
import {
  arrayEdits,
  countChange,
  growthOf,
  isShorterThanReplacing,
  keepsKeyOrder,
  objectEdits,
  operationOf,
  pointerOf,
  spliceEdits,
  type Edit,
} from "./edits.js";
import { below } from "./errors.js";
import { nodeOfProxy, unwrap, type Place, type StateNode } from "./node.js";

/** Sets an object's key, an array's item, or the item just past an array's end. */
export function assign(node: StateNode, key: Key, value: unknown): void {
  const before = ownMember(node.raw, key);
  if (before !== undefined && unwrap(value) === before) return;
  if (isContainer(before) && isSameKind(before, value)) {
    reassign(node, key, before, value);
    return;
  }
  const place = node.locate();
  editMembers(node, [{ key, before, after: copyJson(value, below(place, key)) }], place);
}

export function removeKey(node: StateNode, key: string): void {
  const before = ownMember(node.raw, key);
  if (before !== undefined) editMembers(node, [{ key, before, after: undefined }]);
}

/** Applies edits that move no other member. Their values must already be validated copies. */
export function editMembers(node: StateNode, edits: Edit[], place: Place = node.locate()): void {
  const members = node.raw as JsonObject;
  commit(node, place, edits, () => {
    for (const { key, after } of edits) {
      if (after === undefined) delete members[key];
      else setOwn(members, key as string, after);
    }
    if (node.keyCount !== undefined) node.keyCount += countChange(edits);
  });
}

/** `start` and `count` must lie within the array. */
export function splice(node: StateNode, start: number, count: number, values: unknown[]): void {
  const items = node.raw as JsonValue[];
  const place = node.locate();
  const removed = items.slice(start, start + count);
  const inserted = values.map((value, offset) => {
    const current = removed[offset];
    if (current !== undefined && unwrap(value) === current) return current;
    return copyJson(value, below(place, start + offset));
  });
  commit(node, place, spliceEdits(start, removed, inserted), () => {
    spliceAll(items, start, count, inserted);
  });
}

/** `order` must hold exactly the array's own items. */
export function reorder(node: StateNode, order: JsonValue[]): void {
  const items = node.raw as JsonValue[];
  if (order.every((item, index) => item === items[index])) return;
  order.forEach((item, index) => (items[index] = item));
  const { keys, ledger } = node.locate();
  ledger?.record([{ op: "replace", path: pointerOf(keys), value: copyJson(items) }]);
}

function commit(node: StateNode, place: Place, edits: Edit[], mutate: () => void): void {
  const target = edits.length === 1 ? below(place, edits[0]!.key) : place;
  const memberCount = countChange(edits) === 0 ? 0 : node.memberCount();
  place.ledger?.reserve(growthOf(edits, memberCount), target);
  mutate();
  for (const { before } of edits) node.release(before);
  const pointer = pointerOf(place.keys);
  place.ledger?.record(edits.map((edit) => operationOf(edit, pointer)));
}

/**
 * Overwrites a container with another of its kind, as in `state.items = state.items.filter(…)`.
 * Members carried over from the old one are moved rather than copied, so references to them stay
 * live as they would in plain code, and the patch names only what differs.
 */
function reassign(node: StateNode, key: Key, before: Container, value: Container): void {
  const place = node.locate();
  const target = below(place, key);
  const oldNode = node.ownChild(before);
  const moved = new Map<StateNode, Key>();
  const after = copyJson(value, target, (member, memberKey) => {
    const child = nodeOfProxy(member);
    if (!oldNode || child?.parent !== oldNode || moved.has(child)) return undefined;
    moved.set(child, memberKey);
    return child.raw;
  }) as Container;

  const { edits, memberCount, isExact } = compare(before, after);
  place.ledger?.reserve(growthOf(edits, memberCount), target);
  setOwn(node.raw as JsonObject, key as string, after);
  node.release(before);
  if (moved.size > 0) {
    const newNode = node.child(after, key);
    for (const [child, childKey] of moved) newNode.adopt(child, childKey);
  }

  const pointer = pointerOf(target.keys);
  place.ledger?.record(
    isExact && isShorterThanReplacing(edits, after, pointer)
      ? edits.map((edit) => operationOf(edit, pointer))
      : [{ op: "replace", path: pointer, value: copyJson(after) }],
  );
}

function compare(
  before: Container,
  after: Container,
): { edits: Edit[]; memberCount: number; isExact: boolean } {
  if (Array.isArray(before)) {
    const edits = arrayEdits(before, after as JsonValue[]);
    return { edits, memberCount: before.length, isExact: true };
  }
  return {
    edits: objectEdits(before, after as JsonObject),
    memberCount: Object.keys(before).length,
    isExact: keepsKeyOrder(before, after as JsonObject),
  };
}
