/**
 * A copy of the database in S3. Litestream makes any database that it is given the latest backup,
 * so a replica that holds data is given only the database that the latest of it came from.
 */
import {
  link,
  mkdir,
  mkdtemp,
  open,
  readFile,
  readdir,
  rm,
  stat,
  writeFile,
} from "node:fs/promises";
import path from "node:path";
import type { Environment } from "../../protocol/providers.js";
import type { Store } from "../../store/store.js";
import type { Log } from "../options.js";
import { litestream } from "./litestream.js";

const LIST_TIMEOUT_MS = 20_000;
/** A server whose replica is out of reach starts all the same, and should not wait long. */
const QUICK_LIST_TIMEOUT_MS = 5000;
/** The stored value that names the replica to which a database belongs. */
const CLAIM = "replica";

export class Replica {
  /** The URL without its query, which says only how to reach it. */
  readonly name: string;
  readonly database: string;

  constructor(
    readonly url: string,
    private readonly folder: string,
    readonly env: Environment,
  ) {
    const name = /^s3:\/\/[^/?@]+\/[^?]+/.exec(url)?.[0];
    if (!name) {
      throw new Error(
        "The replica must be like s3://bucket/path. " +
          "Its credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
      );
    }
    this.name = name;
    this.database = path.resolve(folder, "dormer.db");
  }

  async hasData(): Promise<boolean> {
    return (await this.#latestTransaction()) > 0;
  }

  /** Resolves with whether it restored. The database appears whole, or not at all. */
  async restoreIfMissing(log: Log): Promise<boolean> {
    if (await stat(this.database).catch(() => undefined)) return false;
    const latest = await this.#latestTransaction();
    if (latest === 0) return false;
    log({ level: "info", text: `Restoring from ${this.name}.` });
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const scratch = await mkdtemp(path.join(this.folder, "restoring-"));
    try {
      const restored = path.join(scratch, "dormer.db");
      await this.#read(["restore", "-o", restored]);
      await keepPrivately(restored);
      await this.#removeLeftovers();
      await writeFile(this.#restoredFile, transactionId(latest), { flush: true });
      await link(restored, this.database);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
    return true;
  }

  /** Throws unless this store may overwrite the replica. */
  async claimFor(store: Store, wasRestored: boolean): Promise<void> {
    const claims = new Map(await store.listValues({ prefix: CLAIM }));
    const claim = JSON.stringify(this.name);
    if (claims.get(CLAIM) === claim) return wasRestored ? undefined : this.#requireLatest();
    if (!wasRestored && (await this.hasData())) {
      throw new Error(
        `${this.name} holds a backup of another database than the one in ${this.folder}, and is ` +
          "untouched. To restore it, start with an empty --data folder. To back up this " +
          "database, give --replica a new path.",
      );
    }
    await rm(this.#litestreamFolder, { recursive: true, force: true });
    if (!wasRestored) await rm(this.#restoredFile, { force: true });
    await store.updateValue({ name: CLAIM }, () => claim);
  }

  /** An old machine, or an old copy of the folder, would put its data over newer. */
  async #requireLatest(): Promise<void> {
    const latest = await this.#latestTransaction(QUICK_LIST_TIMEOUT_MS).catch(() => 0);
    const copied = await readdir(this.#litestreamFolder, { recursive: true }).catch(() => []);
    const restored = await readFile(this.#restoredFile, "utf8").catch(() => "");
    if (latest <= greatestTransactionIn([...copied, restored].join("\n"))) return;
    throw new Error(
      `${this.name} holds later changes than the database in ${this.folder}, and is untouched. ` +
        "To restore them, start with an empty --data folder. To go back to this database, give " +
        "--replica a new path.",
    );
  }

  async #latestTransaction(timeout = LIST_TIMEOUT_MS): Promise<number> {
    return greatestTransactionIn(await this.#read(["ltx", "-level", "all"], timeout));
  }

  /** Says what was restored, until Litestream has files of its own here. */
  get #restoredFile(): string {
    return path.join(this.folder, "restored-transaction");
  }

  get #litestreamFolder(): string {
    return path.join(this.folder, ".dormer.db-litestream");
  }

  /** What belonged to a database that has gone would be applied to the restored one. */
  async #removeLeftovers(): Promise<void> {
    const cache = path.join(this.folder, "cache");
    const paths = [`${this.database}-wal`, `${this.database}-shm`, this.#litestreamFolder, cache];
    for (const leftover of paths) await rm(leftover, { recursive: true, force: true });
  }

  async #read(args: string[], timeout?: number): Promise<string> {
    try {
      return await litestream([...args, this.url], this.env, timeout);
    } catch (cause) {
      throw new Error(
        `The replica ${this.name} cannot be read, and is untouched. Check that the bucket exists, ` +
          `and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.\n${(cause as Error).message}`,
        { cause },
      );
    }
  }
}

/** Litestream numbers what it copies, in 16 hexadecimal digits, both in listings and in file names. */
function greatestTransactionIn(text: string): number {
  const ids = text.match(/\b[0-9a-f]{16}\b/g) ?? [];
  return ids.reduce((greatest, id) => Math.max(greatest, parseInt(id, 16)), 0);
}

function transactionId(number: number): string {
  return number.toString(16).padStart(16, "0");
}

async function keepPrivately(file: string): Promise<void> {
  const handle = await open(file, "r+");
  try {
    await handle.chmod(0o600);
    await handle.sync();
  } finally {
    await handle.close();
  }
}
