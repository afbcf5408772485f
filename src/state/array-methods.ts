/**
 * The array methods that mutate, each as one write. The built-in ones move items one at a time,
 * which would make a `shift` as large as the array.
 */
import type { JsonValue } from "../protocol/json.js";
import { nodeOfProxy, unwrap, type StateNode } from "./node.js";
import { reorder, splice } from "./writes.js";

/** `view` is the proxy: items handed to the author are read through it. */
interface TrackedArray {
  node: StateNode;
  items: JsonValue[];
  view: unknown[];
}

type Mutator = (array: TrackedArray, args: unknown[]) => unknown;
type Method = (this: unknown, ...args: unknown[]) => unknown;

const MUTATORS: Record<string, Mutator> = {
  push({ node, items }, values) {
    splice(node, items.length, 0, values);
    return items.length;
  },

  unshift({ node, items }, values) {
    splice(node, 0, 0, values);
    return items.length;
  },

  pop: (array) => takeItem(array, array.items.length - 1),

  shift: (array) => takeItem(array, 0),

  splice({ node, items, view }, args) {
    const start = position(args[0], items.length);
    const available = items.length - start;
    const count = args.length === 1 ? available : clamp(toInteger(args[1]), available);
    const removed = view.slice(start, start + count);
    splice(node, start, count, args.slice(2));
    return removed;
  },

  fill({ node, items, view }, [value, start, end = Infinity]) {
    const from = position(start, items.length);
    const count = Math.max(position(end, items.length) - from, 0);
    splice(node, from, count, new Array<unknown>(count).fill(value));
    return view;
  },

  copyWithin({ node, items, view }, [target, start, end = Infinity]) {
    const to = position(target, items.length);
    const source = items.slice(position(start, items.length), position(end, items.length));
    const values = source.slice(0, items.length - to);
    splice(node, to, values.length, values);
    return view;
  },

  reverse({ node, items, view }) {
    reorder(node, items.toReversed());
    return view;
  },

  sort({ node, items, view }, [compare]) {
    const unsorted = items.slice();
    const sorted = view.toSorted(compare as Parameters<typeof view.sort>[0]);
    if (items.length !== unsorted.length || unsorted.some((item, index) => item !== items[index])) {
      throw new TypeError("A comparison function must not change the array that it is sorting.");
    }
    reorder(node, sorted.map(unwrap) as JsonValue[]);
    return view;
  },
};

export const ARRAY_METHODS = new Map<string | symbol, Method>(
  Object.entries(MUTATORS).map(([name, mutator]) => [name, asMethod(name, mutator)]),
);

function asMethod(name: string, mutator: Mutator): Method {
  const builtIn = Reflect.get(Array.prototype, name) as Method;
  return function (...args) {
    const node = nodeOfProxy(this);
    if (!node || !Array.isArray(node.raw)) return builtIn.apply(this, args);
    return mutator({ node, items: node.raw, view: this as unknown[] }, args);
  };
}

function takeItem({ node, items, view }: TrackedArray, index: number): unknown {
  if (items.length === 0) return undefined;
  const item = view[index];
  splice(node, index, 1, []);
  return item;
}

/** Reads an index argument as the built-in methods do: a negative one counts from the end. */
function position(argument: unknown, length: number): number {
  const index = toInteger(argument);
  return clamp(index < 0 ? length + index : index, length);
}

function toInteger(argument: unknown): number {
  return Math.trunc(Number(argument)) || 0;
}

function clamp(value: number, max: number): number {
  return Math.min(Math.max(value, 0), max);
}
