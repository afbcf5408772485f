import type { JsonObject, JsonValue, PatchOperation } from "../protocol/json.js";
import { setOwn } from "../protocol/patch.js";
import { isSameKind, ownMember, type Container } from "./containers.js";
import { copyState } from "./copy-json.js";
import { objectEdits } from "./edits.js";
import { Initializers } from "./initializers.js";
import { Ledger, type TrackerOptions } from "./ledger.js";
import { StateNode } from "./node.js";
import { proxyOf } from "./proxy.js";
import { editMembers } from "./writes.js";

/** Presents JSON data as an ordinary mutable object, and reports its changes as RFC 6902. */
export class StateTracker<T extends object> {
  readonly root: T;
  readonly initializers = new Initializers();
  private readonly node: StateNode;
  private readonly ledger: Ledger;

  /** `data` must be parsed JSON that nothing else holds. It is neither checked nor copied. */
  constructor(data: T, options: TrackerOptions) {
    this.ledger = new Ledger(data as JsonObject, options);
    this.node = new StateNode(data as JsonObject, this.ledger);
    this.root = proxyOf(this.node, this.initializers) as T;
  }

  /** The operations since the last call. Their values share nothing with the state. */
  takePatch(): PatchOperation[] {
    return this.ledger.take();
  }

  /** Makes the content a copy of `data`, as one tracked write to the top-level keys. */
  replace(data: T): void {
    editMembers(this.node, objectEdits(this.node.raw as JsonObject, copyState(data)));
  }

  /**
   * Makes the content `data` without tracking it, and drops the pending operations. A reference
   * stays live if its path still holds the same kind of container. `data` is taken over unchecked,
   * as in the constructor.
   */
  restore(data: T): void {
    this.initializers.forget();
    refill(this.node, data as JsonObject);
    this.ledger.take();
    this.ledger.recount();
  }
}

function refill(node: StateNode, source: Container): void {
  const { raw } = node;
  const survivors = new Map<string, JsonValue>();
  for (const [key, member] of Object.entries(raw)) {
    const child = node.ownChild(member);
    const replacement = ownMember(source, key);
    if (child && isSameKind(child.raw, replacement)) {
      refill(child, replacement);
      survivors.set(key, member);
    } else {
      node.release(member);
    }
  }

  // Emptied first, so that the keys end up in the source's order.
  if (Array.isArray(raw)) raw.length = 0;
  else for (const key of Object.keys(raw)) delete raw[key];
  for (const [key, member] of Object.entries(source)) {
    setOwn(raw as JsonObject, key, survivors.get(key) ?? member);
  }
  node.keyCount = undefined;
}
