import { NEW_CUBBY } from "../log/ledger.js";
import type { CubbyState } from "../log/records.js";
import type { Past } from "./past.js";

/** The branch as far as a replay has come: as the turn found it, plus the writes repeated so far. */
export class Rewind {
  readonly position: number;
  readonly #cubbies: Map<string, CubbyState>;
  /** Each cubby's changes that the replay has yet to pass, latest first. */
  readonly #changes = new Map<string, Partial<CubbyState>[]>();

  constructor({ position, cubbies, logged }: Past) {
    this.position = position;
    this.#cubbies = new Map(cubbies);
    for (const record of logged.toReversed()) {
      if (!Array.isArray(record) || record[0] !== "cubby") continue;
      this.#changes.getOrInsert(record[1], []).push(record[2]);
    }
  }

  cubby(name: string): CubbyState | undefined {
    return this.#cubbies.get(name);
  }

  /** If the turn migrated the cubby, the count is off. A read then finds it unmigrated, and is not rewound. */
  passWrite(name: string): void {
    const change = this.#changes.get(name)?.pop();
    if (!change?.version) return;
    this.#cubbies.set(name, { ...(this.#cubbies.get(name) ?? NEW_CUBBY), ...change });
  }
}
