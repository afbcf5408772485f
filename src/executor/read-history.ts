/**
 * A request is known by its method, URL and body, so that a replay may send a newer token. But an
 * instance may have cached a read that differs from this turn's only in its headers, such as another
 * account's. A replay would make that one first, and take the wrong response for it. So a read that
 * an earlier scope made with other headers is known by its headers too.
 */
import type { Scope } from "./scope.js";

const MAX_REMEMBERED = 1000;
const SEVERAL = "";

export class ReadHistory {
  /** The digest of each read's headers, by that of the rest of it. */
  readonly #earlier = new Map<string, string>();
  readonly #current = new Map<string, string>();
  #scope: Scope | undefined;

  /** Notes a read. Returns whether an earlier scope made it with other headers. */
  isAmbiguous(scope: Scope, read: string, headers: string): boolean {
    if (scope !== this.#scope) {
      for (const entry of this.#current) note(this.#earlier, ...entry);
      this.#current.clear();
      this.#scope = scope;
    }
    note(this.#current, read, headers);
    return (this.#earlier.get(read) ?? headers) !== headers;
  }
}

function note(reads: Map<string, string>, read: string, headers: string): void {
  const known = reads.get(read);
  if (known === undefined && reads.size >= MAX_REMEMBERED) return;
  reads.set(read, (known ?? headers) === headers ? headers : SEVERAL);
}
