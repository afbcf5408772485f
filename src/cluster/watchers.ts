/**
 * Which live streams are open, on any node. Each node stores its own, and whoever has a session's
 * lease reads that session's. So a stream outlasts any number of changes of owner.
 */
import type { Link } from "./link.js";
import { Rounds } from "./rounds.js";

const ADD = `
  INSERT INTO watchers (node, id, lease, branch_key, responder, tools)
  SELECT $1, * FROM unnest($2::int8[], $3::text[], $4::text[], $5::text[], $6::text[])`;

const REMOVE = "DELETE FROM watchers WHERE node = $1 AND id = ANY ($2)";
const READ = "SELECT * FROM watchers WHERE lease = ANY ($1) ORDER BY since, id";
const DECLARE =
  "UPDATE watchers SET tools = $4 WHERE lease = $1 AND branch_key = $2 AND responder = $3";

export interface WatcherRow {
  node: string;
  id: number;
  lease: string;
  branchKey: string;
  responderId: string | undefined;
  tools: Set<string> | undefined;
}

interface StoredWatcher {
  node: string;
  id: number;
  lease: string;
  branch_key: string;
  responder: string | null;
  tools: string | null;
}

export interface Audience {
  /** Oldest first. */
  watchers: WatcherRow[];
  nodes: Set<string>;
}

export class Watchers {
  /** The watched branches of each session that this node has. */
  readonly #branchKeys = new Map<string, string[]>();
  readonly #audiences = new Map<string, Audience>();
  readonly #outdated = new Set<string>();
  readonly #reading = new Rounds(() => this.#read());
  readonly #adding = new Rounds(() => this.#add());
  readonly #removing = new Rounds(() => this.#remove());
  #added: WatcherRow[] = [];
  readonly #removed = new Set<WatcherRow>();

  constructor(
    private readonly link: Link,
    /** Has the holders of these leases call `reread`. */
    private readonly tellHolders: (leases: string[]) => Promise<void>,
  ) {}

  audienceOf(branchKey: string): Audience | undefined {
    return this.#audiences.get(branchKey);
  }

  add(watcher: WatcherRow): Promise<void> {
    this.#added.push(watcher);
    return this.#adding.next();
  }

  remove(watcher: WatcherRow): void {
    this.#removed.add(watcher);
    void this.#removing.next();
  }

  async declareTools(branchKey: string, responderId: string, tools: string[]): Promise<void> {
    const lease = this.audienceOf(branchKey)?.watchers[0]!.lease;
    if (lease === undefined) return;
    const values = [lease, branchKey, JSON.stringify(responderId), JSON.stringify(tools)];
    await this.link.query(DECLARE, values);
    await this.reread([lease]);
  }

  /** For leases that this node has just been given. */
  async follow(leases: string[]): Promise<void> {
    for (const lease of leases) this.#branchKeys.set(lease, []);
    await this.reread(leases).catch((error: unknown) => {
      for (const lease of leases) this.forget(lease);
      throw error;
    });
  }

  forget(lease: string): void {
    for (const key of this.#branchKeys.get(lease) ?? []) this.#audiences.delete(key);
    this.#branchKeys.delete(lease);
  }

  reread(leases: string[]): Promise<void> {
    for (const lease of leases) this.#outdated.add(lease);
    return this.#reading.next();
  }

  /** The rows of a node that has gone went with it. */
  dropAllBut(isAlive: (node: string) => boolean): void {
    const audiences = [...this.#audiences.values()];
    const affected = audiences.filter(({ nodes }) => ![...nodes].every(isAlive));
    void this.reread(affected.map(({ watchers }) => watchers[0]!.lease));
  }

  retryIfFailed(): void {
    this.#reading.retryIfFailed();
    this.#removing.retryIfFailed();
  }

  async #add(): Promise<void> {
    const added = this.#added;
    this.#added = [];
    await this.link.query(ADD, [
      this.link.node,
      added.map(({ id }) => id),
      added.map(({ lease }) => lease),
      added.map(({ branchKey }) => branchKey),
      added.map(({ responderId }) => JSON.stringify(responderId)),
      added.map(({ tools }) => tools && JSON.stringify([...tools])),
    ]);
  }

  async #remove(): Promise<void> {
    const removed = [...this.#removed];
    await this.link.query(REMOVE, [this.link.node, removed.map(({ id }) => id)]);
    await this.tellHolders(removed.map(({ lease }) => lease));
    for (const watcher of removed) this.#removed.delete(watcher);
  }

  async #read(): Promise<void> {
    const leases = [...this.#outdated].filter((lease) => this.#branchKeys.has(lease));
    this.#outdated.clear();
    if (leases.length === 0) return;
    const rows = await this.link.query<StoredWatcher>(READ, [leases]).catch((error: unknown) => {
      for (const lease of leases) this.#outdated.add(lease);
      throw error;
    });
    for (const lease of leases.filter((name) => this.#branchKeys.has(name))) {
      this.forget(lease);
      this.#branchKeys.set(lease, []);
    }
    for (const row of rows) this.#include(toWatcher(row));
  }

  #include(watcher: WatcherRow): void {
    const keys = this.#branchKeys.get(watcher.lease);
    if (!keys) return;
    let audience = this.#audiences.get(watcher.branchKey);
    if (!audience) {
      this.#audiences.set(watcher.branchKey, (audience = { watchers: [], nodes: new Set() }));
      keys.push(watcher.branchKey);
    }
    audience.watchers.push(watcher);
    audience.nodes.add(watcher.node);
  }
}

function toWatcher({ node, id, lease, branch_key, responder, tools }: StoredWatcher): WatcherRow {
  return {
    node,
    id,
    lease,
    branchKey: branch_key,
    responderId: responder === null ? undefined : (JSON.parse(responder) as string),
    tools: tools === null ? undefined : new Set(JSON.parse(tools) as string[]),
  };
}
