/** Operator keys. Only their hashes are stored. */
import { createHash, randomBytes } from "node:crypto";
import type { Engine } from "../../engine/engine.js";
import { OPERATOR_ID_PREFIX, type Principal } from "../../engine/principal.js";
import type { OperatorKey } from "../../protocol/resources.js";

const PREFIX = "key/";
const MIN_ADMIN_KEY_CHARS = 8;

type Store = Engine["services"]["store"];

export class Keys {
  /** By hash. A key is long and random, so a look-up by its hash tells a guesser nothing. */
  readonly #keys = new Map<string, OperatorKey>();
  readonly #adminHash: string | undefined;

  /** `adminKey` comes from the environment. It is not stored, and cannot be revoked. */
  constructor(
    private readonly store: Store,
    adminKey: string | undefined,
  ) {
    if (adminKey && (adminKey.length < MIN_ADMIN_KEY_CHARS || /[^!-~]/.test(adminKey))) {
      throw new Error(
        `DORMER_ADMIN_KEY needs ${MIN_ADMIN_KEY_CHARS} ASCII characters or more, and no spaces. Try: openssl rand -hex 32`,
      );
    }
    this.#adminHash = adminKey ? hashOf(adminKey) : undefined;
  }

  /** Whether anyone can act as a full operator. */
  get hasAdmin(): boolean {
    return this.#adminHash !== undefined || this.list().some(({ scope }) => scope === "full");
  }

  async load(): Promise<void> {
    const stored = await this.store.listValues({ prefix: PREFIX });
    this.#keys.clear();
    for (const [name, json] of stored) {
      this.#keys.set(name.slice(PREFIX.length), JSON.parse(json) as OperatorKey);
    }
  }

  list(): OperatorKey[] {
    return [...this.#keys.values()].sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  }

  /** `keep` gets the key before it is stored, so that none can come to exist that nobody has. */
  async create(
    name: string,
    scope: OperatorKey["scope"],
    keep?: (key: string) => void,
  ): Promise<OperatorKey & { key: string }> {
    const id = randomBytes(4).toString("hex");
    const key = `dk_${id}_${randomBytes(24).toString("base64url")}`;
    const record = { id, name, scope, createdAt: new Date().toISOString() };
    keep?.(key);
    await this.store.updateValue({ name: PREFIX + hashOf(key) }, () => JSON.stringify(record));
    this.#keys.set(hashOf(key), record);
    return { ...record, key };
  }

  async revoke(id: string): Promise<boolean> {
    const [hash] = [...this.#keys].find(([, key]) => key.id === id) ?? [];
    if (hash === undefined) return false;
    await this.store.updateValue({ name: PREFIX + hash }, () => undefined);
    this.#keys.delete(hash);
    return true;
  }

  find(key: string): Principal | undefined {
    const hash = hashOf(key);
    const record =
      hash === this.#adminHash
        ? { id: undefined, name: "admin", scope: "full" }
        : this.#keys.get(hash);
    if (!record) return undefined;
    const keys = this.#keys;
    const caller = { kind: "operator", id: OPERATOR_ID_PREFIX + record.name, claims: {} } as const;
    return {
      caller,
      isOperator: record.scope === "full",
      onlyDeploys: record.scope === "deploy",
      keyId: record.id,
      // A stream that is still opening when its key is revoked finds it expired.
      get expiresAt() {
        return record.id === undefined || keys.has(hash) ? undefined : 0;
      },
    };
  }
}

function hashOf(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}
