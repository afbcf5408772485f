/**
 * A map, in order of insertion, for where there is usually one entry or none. Each time a `Map` is
 * emptied it gets a new table, and if the map is old, only a full collection frees that.
 */
export class SmallMap<Key, Value extends object> {
  /** The oldest entry, unless that has been deleted while others remain. */
  #key: Key | undefined;
  #value: Value | undefined;
  #others: Map<Key, Value> | undefined;

  get size(): number {
    return (this.#value ? 1 : 0) + (this.#others?.size ?? 0);
  }

  get(key: Key): Value | undefined {
    return key === this.#key ? this.#value : this.#others?.get(key);
  }

  set(key: Key, value: Value): void {
    if (key === this.#key || this.size === 0) {
      this.#key = key;
      this.#value = value;
    } else {
      (this.#others ??= new Map()).set(key, value);
    }
  }

  delete(key: Key): void {
    if (key === this.#key) this.#key = this.#value = undefined;
    else this.#others?.delete(key);
  }

  /** A copy, so the map may change while it is walked. */
  values(): Value[] {
    const others = [...(this.#others?.values() ?? [])];
    return this.#value ? [this.#value, ...others] : others;
  }
}
