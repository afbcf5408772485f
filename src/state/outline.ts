/**
 * An outline remembers what an author's value held, so that later changes to it can be found and
 * repeated on its copy in the state. Parts of the state inside it count only by their identity: they
 * change whenever the state does, and the copy must not follow.
 */
import { isContainer, type Container, type Key } from "./containers.js";
import { type StateNode, nodeOfProxy } from "./node.js";
import { assign, removeKey, splice } from "./writes.js";

type Members = Record<Key, unknown>;

/** What each outline was made of, to tell an item that was changed from one that was replaced. */
const sources = new WeakMap<object, Container>();

export function outlineOf(value: unknown): unknown {
  if (!isAuthors(value)) return value;
  const outline = Array.isArray(value)
    ? value.map(outlineOf)
    : Object.fromEntries(Object.entries(value).map(([key, member]) => [key, outlineOf(member)]));
  sources.set(outline, value);
  return outline;
}

export function matches(value: unknown, outline: unknown): boolean {
  if (!isSourceOf(value, outline)) return value === outline;
  if (Array.isArray(value)) {
    const items = outline as unknown[];
    return value.length === items.length && items.every((item, at) => matches(value[at], item));
  }
  const members = outline as Members;
  const keys = Object.keys(value);
  return (
    keys.length === Object.keys(members).length &&
    keys.every((key) => Object.hasOwn(members, key) && matches(value[key], members[key]))
  );
}

/** What has not changed stays where it is, so that references to it stay live. */
export function repeatChanges(value: Container, outline: Container, copy: StateNode): void {
  if (Array.isArray(value)) {
    const items = outline as unknown[];
    let kept = 0;
    for (; kept < Math.min(value.length, items.length); kept++) {
      const [item, before] = [value[kept], items[kept]];
      if (item !== before && !isSourceOf(item, before)) break;
      repeatChange(item, before, copy, kept);
    }
    splice(copy, kept, items.length - kept, value.slice(kept));
    return;
  }
  for (const key of Object.keys(outline)) if (!Object.hasOwn(value, key)) removeKey(copy, key);
  for (const key of Object.keys(value)) {
    const before = Object.hasOwn(outline, key) ? (outline as Members)[key] : undefined;
    repeatChange(value[key], before, copy, key);
  }
}

function repeatChange(value: unknown, outline: unknown, parent: StateNode, key: Key): void {
  if (matches(value, outline)) return;
  if (isSourceOf(value, outline)) {
    const copy = parent.child((parent.raw as Members)[key] as Container, key);
    repeatChanges(value, outline as Container, copy);
  } else if (value === undefined) {
    removeKey(parent, key as string);
  } else {
    assign(parent, key, value);
  }
}

function isSourceOf(value: unknown, outline: unknown): value is Container {
  return isContainer(value) && isContainer(outline) && sources.get(outline) === value;
}

function isAuthors(value: unknown): value is Container {
  return isContainer(value) && !nodeOfProxy(value);
}
