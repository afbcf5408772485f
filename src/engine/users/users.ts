/** Exports and erases what is kept about a user. Neither runs an agent's code or its migrations. */
import type { Branches } from "../branches.js";
import { cacheName } from "../cubbies/cubby.js";
import { SYSTEM } from "../principal.js";
import { Refusal } from "../refusal.js";
import type { Services } from "../services.js";
import type { Sessions } from "../sessions.js";
import { StoredCubbies } from "./stored-cubbies.js";
import { UserExport } from "./user-export.js";

/** Deletes that are made together share a sync, and hold up other work for as long as it takes. */
const SESSIONS_AT_ONCE = 16;

export class Users {
  readonly storedCubbies: StoredCubbies;

  constructor(
    private readonly services: Services,
    branches: Branches,
    private readonly sessions: Sessions,
  ) {
    this.storedCubbies = new StoredCubbies(services, branches);
  }

  /** Lines of JSON, in pieces. */
  export(userId: string): AsyncIterable<string> {
    return new UserExport(this.services, this.storedCubbies, userId).pieces();
  }

  /** If it is cut off, doing it again removes the rest. */
  async delete(userId: string): Promise<void> {
    const { store, cubbies } = this.services;
    // Sessions go first, so that no turn is left to write usage or a cubby again.
    const ids = await store.listUserSessionIds(userId);
    for (let start = 0; start < ids.length; start += SESSIONS_AT_ONCE) {
      const some = ids.slice(start, start + SESSIONS_AT_ONCE);
      await Promise.all(some.map((id) => this.#deleteSession(userId, id)));
    }
    // Caches before the store, which alone can say which ones there are.
    for (const name of await store.listUserCubbies(userId)) await cubbies.discard(cacheName(name));
    await store.deleteUserRecords(userId);
  }

  /** Acts as the owner, because the id may have been freed and taken by another user meanwhile. */
  async #deleteSession(userId: string, sessionId: string): Promise<void> {
    const owner = { caller: { ...SYSTEM.caller, id: userId }, isOperator: false };
    await this.sessions.delete(owner, sessionId).catch((error: unknown) => {
      if (!(error instanceof Refusal && error.code === "SessionNotFound")) throw error;
    });
  }
}
