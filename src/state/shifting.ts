/**
 * Libraries splice an array by assigning each item to the index before it, and then look for the next
 * one by its identity. Each such assignment copies. So when the very next step overwrites or deletes
 * the item that was copied, it takes its copy's place, and references to it stay live.
 */
import type { JsonValue } from "../protocol/json.js";
import { isContainer } from "./containers.js";
import { type StateNode, nodeOfProxy } from "./node.js";
import { assign } from "./writes.js";

export class Shifting {
  #last: { item: StateNode; to: number; copy: JsonValue } | undefined;

  constructor(private readonly node: StateNode) {}

  assign(index: number, value: unknown): void {
    const item = nodeOfProxy(value);
    const items = this.node.raw as JsonValue[];
    if (item?.raw !== items[index] && !isFresh(value)) this.vacate(index);
    assign(this.node, index, value);
    this.#last = item?.parent === this.node ? { item, to: index, copy: items[index]! } : undefined;
  }

  /** Call it before an index is deleted. */
  vacate(index: number): void {
    if (!this.#last) return;
    const { item, to, copy } = this.#last;
    const items = this.node.raw as JsonValue[];
    const isInPlace = items[index] === item.raw && items[to] === copy && item.parent === this.node;
    // A copy that has been read has references of its own.
    if (!isInPlace || this.node.ownChild(copy)) return;
    if (JSON.stringify(copy) !== JSON.stringify(item.raw)) return;
    [items[to], items[index]] = [item.raw, copy];
    this.node.adopt(item, to);
  }
}

/** It may be a spread of the item, which must then still be there to hand its members on. */
function isFresh(value: unknown): boolean {
  return isContainer(value) && !nodeOfProxy(value);
}
