/**
 * Turns what an author does to a piece of state into writes. A proxy's target is the plain data
 * itself, which is what `console.log` and `Array.isArray` look at.
 */
import type { JsonValue } from "../protocol/json.js";
import { ARRAY_METHODS } from "./array-methods.js";
import { isArrayIndex, isContainer, type Container } from "./containers.js";
import { arrayKeyError, holeError } from "./copy-json.js";
import { below, StateValueError, type Location } from "./errors.js";
import type { Initializers } from "./initializers.js";
import { NODE, RAW, type StateNode, nodeOfProxy } from "./node.js";
import { Shifting } from "./shifting.js";
import { assign, removeKey, splice } from "./writes.js";

const ATTRIBUTES = ["writable", "enumerable", "configurable"] as const;

export function proxyOf(node: StateNode, initializers: Initializers): Container {
  return (node.proxy ??= new Proxy(node.raw, new Traps(node, initializers)));
}

class Traps implements ProxyHandler<Container> {
  private shifting: Shifting | undefined;

  constructor(
    private readonly node: StateNode,
    private readonly initializers: Initializers,
  ) {}

  get(raw: Container, key: string | symbol): unknown {
    if (key === NODE) return this.node;
    if (key === RAW) {
      this.initializers.beforeCopy(this.node);
      return raw;
    }
    this.initializers.beforeAccess(this.node);
    const value = (raw as Record<string | symbol, unknown>)[key];
    if ((value === undefined || value === null) && typeof key === "string")
      this.initializers.missed(this.node, key);
    if (typeof value === "function" && Array.isArray(raw)) return ARRAY_METHODS.get(key) ?? value;
    if (!isContainer(value) || typeof key === "symbol") return value;
    // Otherwise `state.byName[name].seen = true` could write to Object.prototype.
    if (key === "__proto__" && !Object.hasOwn(raw, key)) return undefined;
    return proxyOf(
      this.node.child(value, Array.isArray(raw) ? Number(key) : key),
      this.initializers,
    );
  }

  has(raw: Container, key: string | symbol): boolean {
    this.initializers.beforeAccess(this.node);
    return key in raw;
  }

  ownKeys(raw: Container): (string | symbol)[] {
    this.initializers.beforeAccess(this.node);
    return Reflect.ownKeys(raw);
  }

  getOwnPropertyDescriptor(raw: Container, key: string | symbol): PropertyDescriptor | undefined {
    this.initializers.beforeAccess(this.node);
    const descriptor = Reflect.getOwnPropertyDescriptor(raw, key);
    if (descriptor && isContainer(descriptor.value)) descriptor.value = this.get(raw, key);
    return descriptor;
  }

  set(raw: Container, key: string | symbol, value: unknown): boolean {
    if (typeof key === "symbol") {
      throw new StateValueError(this.node.locate(), "have a symbol as a key", "Use a string.");
    }
    const initializes = this.initializers.wasJustMissed(this.node, key);
    this.initializers.beforeAccess(this.node);
    if (Array.isArray(raw)) this.setOnArray(raw, key, value);
    else if (value === undefined) removeKey(this.node, key);
    else assign(this.node, key, value);

    if (initializes && isContainer(value) && !nodeOfProxy(value)) {
      const copy = (raw as Record<string, Container>)[key]!;
      this.initializers.watch(value, this.node.child(copy, Array.isArray(raw) ? Number(key) : key));
    }
    return true;
  }

  deleteProperty(raw: Container, key: string | symbol): boolean {
    this.initializers.beforeAccess(this.node);
    if (typeof key === "symbol" || !Object.hasOwn(raw, key)) return true;
    if (!Array.isArray(raw)) {
      removeKey(this.node, key);
      return true;
    }
    if (key === "length") return false;
    // Libraries call `Array.prototype.splice.call(array, …)`, which moves items down and then
    // deletes the last ones. Refusing that step would leave the array half changed.
    const index = Number(key);
    if (index < raw.length - 1) throw holeError(this.at(index));
    this.shifting?.vacate(index);
    splice(this.node, index, 1, []);
    return true;
  }

  defineProperty(raw: Container, key: string | symbol, descriptor: PropertyDescriptor): boolean {
    const current = Reflect.getOwnPropertyDescriptor(raw, key);
    const isOrdinary = ATTRIBUTES.every((attribute) =>
      current
        ? (descriptor[attribute] ?? current[attribute]) === current[attribute]
        : descriptor[attribute],
    );
    if (!isOrdinary || "get" in descriptor || "set" in descriptor) {
      const problem = "be a getter, a setter, or a hidden or read-only property";
      throw new StateValueError(this.at(String(key)), problem, "Assign the value with = instead.");
    }
    return "value" in descriptor || !current ? this.set(raw, key, descriptor.value) : true;
  }

  preventExtensions(): boolean {
    throw new StateValueError(this.node.locate(), "be frozen or sealed", "Freeze a copy instead.");
  }

  setPrototypeOf(): boolean {
    throw new StateValueError(this.node.locate(), "have a prototype", "Store plain data instead.");
  }

  private setOnArray(items: JsonValue[], key: string, value: unknown): void {
    if (key === "length") {
      const length = Number(value);
      if (!Number.isInteger(length) || length < 0) throw new RangeError("Invalid array length");
      if (length > items.length) throw holeError(this.at(items.length));
      splice(this.node, length, items.length - length, []);
      return;
    }
    if (!isArrayIndex(key)) throw arrayKeyError(this.at(key));
    if (Number(key) > items.length) throw holeError(this.at(items.length));
    (this.shifting ??= new Shifting(this.node)).assign(Number(key), value);
  }

  private at(key: string | number): Location {
    return below(this.node.locate(), key);
  }
}
