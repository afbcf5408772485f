/**
 * Knows where each object and array that an author has reached sits in the state. Paths are
 * worked out from parent links at the time of a write, so references survive items moving.
 */
import type { JsonValue } from "../protocol/json.js";
import { isContainer, type Container, type Key } from "./containers.js";
import type { Location } from "./errors.js";
import type { Ledger } from "./ledger.js";

/** The key at which a proxy gives up its node. */
export const NODE = Symbol("node");
/** The key at which it gives up its data, brought up to date. */
export const RAW = Symbol("raw");

const nodes = new WeakMap<Container, StateNode>();

export interface Place extends Location {
  /** Missing for a value that is no longer in the state. */
  readonly ledger: Ledger | undefined;
}

export class StateNode {
  proxy: Container | undefined;
  /** Missing for the root, and for a value that was removed or overwritten. */
  parent: StateNode | undefined;
  /** In an array, only the last index at which it was seen. */
  private key: Key = 0;
  /** Steps spent looking for moved items since their indexes were last all refreshed. */
  private searchSteps = 0;
  /** An object's number of keys, remembered because counting them takes as long as listing them. */
  keyCount: number | undefined;

  constructor(
    readonly raw: Container,
    private readonly ledger?: Ledger,
  ) {}

  /** The node of the member at `key`, made on first use. */
  child(member: Container, key: Key): StateNode {
    let child = nodes.get(member);
    if (!child) {
      child = new StateNode(member);
      child.parent = this;
      nodes.set(member, child);
    }
    if (child.parent === this) child.key = key;
    return child;
  }

  /**
   * The node of a member, if it has one and it belongs here. An overwritten container still
   * lists the members that moved on to its replacement.
   */
  ownChild(member: JsonValue | undefined): StateNode | undefined {
    const child = isContainer(member) ? nodes.get(member) : undefined;
    return child?.parent === this ? child : undefined;
  }

  adopt(child: StateNode, key: Key): void {
    child.parent = this;
    child.key = key;
  }

  release(member: JsonValue | undefined): void {
    const child = this.ownChild(member);
    if (child) child.parent = undefined;
  }

  isWithin(outer: StateNode): boolean {
    return this === outer || (this.parent?.isWithin(outer) ?? false);
  }

  memberCount(): number {
    if (Array.isArray(this.raw)) return this.raw.length;
    return (this.keyCount ??= Object.keys(this.raw).length);
  }

  locate(): Place & { keys: Key[] } {
    if (!this.parent) return { keys: [], detached: !this.ledger, ledger: this.ledger };
    const place = this.parent.locate();
    place.keys.push(this.parent.keyOf(this));
    return place;
  }

  private keyOf(child: StateNode): Key {
    const items = this.raw;
    if (!Array.isArray(items)) return child.key;

    // An item is no further from where it was than the number of items added or removed since.
    const lastSeen = child.key as number;
    for (let distance = 0; this.searchSteps < items.length; distance++, this.searchSteps++) {
      if (items[lastSeen + distance] === child.raw) return (child.key = lastSeen + distance);
      if (distance <= lastSeen && items[lastSeen - distance] === child.raw) {
        return (child.key = lastSeen - distance);
      }
    }
    // Searching has now cost as much as one pass that finds every item.
    this.searchSteps = 0;
    items.forEach((item, index) => {
      const sibling = this.ownChild(item);
      if (sibling) sibling.key = index;
    });
    return child.key;
  }
}

export function nodeOfProxy(value: unknown): StateNode | undefined {
  if (!isContainer(value)) return undefined;
  const node = (value as { [NODE]?: unknown })[NODE];
  return node instanceof StateNode && node.proxy === value ? node : undefined;
}

/** The data behind a proxy, for reading only. Any other value is returned as it is. */
export function unwrap<T>(value: T): T {
  return nodeOfProxy(value) ? (value as { [RAW]: T })[RAW] : value;
}
