/** A map of bounded size, which lets go of the entry that was used longest ago. */
export class Recent<Value> {
  readonly #entries = new Map<string, Value>();

  constructor(
    private readonly capacity: number,
    private readonly onEvict: (value: Value) => void,
  ) {}

  get(key: string): Value | undefined {
    const value = this.take(key);
    if (value !== undefined) this.#entries.set(key, value);
    return value;
  }

  add(key: string, value: Value): void {
    this.#entries.set(key, value);
    if (this.#entries.size <= this.capacity) return;
    const [oldest] = this.#entries.keys();
    this.onEvict(this.take(oldest!)!);
  }

  take(key: string): Value | undefined {
    const value = this.#entries.get(key);
    this.#entries.delete(key);
    return value;
  }

  /** Removes and returns the entries whose keys start with `prefix`, the oldest first. */
  takeAll(prefix = ""): Value[] {
    const keys = [...this.#entries.keys()].filter((key) => key.startsWith(prefix));
    return keys.map((key) => this.take(key)!);
  }
}
