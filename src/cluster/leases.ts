/**
 * Which node looks after each session and shared cubby. A name goes to the first node that asks,
 * and is given back after a time without use, or when that node's row is removed.
 */
import { Refusal } from "../engine/refusal.js";
import type { LeaseName } from "./lease-names.js";
import type { Link } from "./link.js";
import { Rounds } from "./rounds.js";

/** In order of name, so that two nodes cannot deadlock. A row being added meanwhile is not shown. */
const TAKE = `
  WITH taken AS (
    INSERT INTO leases (name, node, serial)
    SELECT name, $1, $2 FROM unnest($3::text[]) AS name ORDER BY name
    ON CONFLICT DO NOTHING RETURNING name, node, serial
  )
  SELECT * FROM taken UNION ALL SELECT name, node, serial FROM leases WHERE name = ANY ($3)`;

const FIND = "SELECT name, node FROM leases WHERE name = ANY ($1)";

/** With the serial, a statement that a cut connection delays cannot end a later lease. */
const GIVE_BACK = `
  DELETE FROM leases USING unnest($2::text[], $3::bigint[]) AS given (name, serial)
  WHERE node = $1 AND leases.name = given.name AND leases.serial = given.serial`;

interface Lease {
  serial: number;
  lingerMs: number;
  uses: number;
  unusedSince: number;
}

export interface LeaseListener {
  /** The leases count once it has resolved. */
  taking(names: string[]): Promise<void>;
  givenBack(name: string): void;
}

export class Leases {
  readonly #held = new Map<string, Lease>();
  readonly #unused = new Map<string, Lease>();
  readonly #returning = new Map<string, Lease>();
  readonly #rounds = new Rounds(() => this.#round());
  #wanted = new Map<string, number>();
  #serial = 0;

  constructor(
    private readonly link: Link,
    private readonly listener: LeaseListener,
  ) {}

  has(name: string): boolean {
    return this.#held.has(name);
  }

  /** Keeps a lease that this node has, until the result is called. */
  keep(name: string): () => void {
    const lease = this.#held.get(name);
    if (!lease) throw new Refusal("Unavailable", "This is moving to another node. Send it again.");
    if (lease.uses++ === 0) this.#unused.delete(name);
    return () => {
      if (--lease.uses > 0) return;
      lease.unusedSince = performance.now();
      this.#unused.set(name, lease);
    };
  }

  /** Resolves with the node that has the name: this one, if it was free. */
  async take({ name, lingerMs }: LeaseName): Promise<string> {
    for (;;) {
      this.#wanted.set(name, lingerMs);
      const holder = (await this.#rounds.next()).get(name);
      if (holder) return holder;
    }
  }

  /** The holders of those names that have one. */
  async find(names: string[]): Promise<Map<string, string>> {
    const rows = await this.link.query<{ name: string; node: string }>(FIND, [names]);
    return new Map(rows.map(({ name, node }) => [name, node]));
  }

  giveBackUnused({ atOnce }: { atOnce: boolean }): void {
    const now = performance.now();
    for (const [name, lease] of this.#unused) {
      if (!atOnce && now - lease.unusedSince < lease.lingerMs) continue;
      this.#unused.delete(name);
      this.#held.delete(name);
      this.#returning.set(name, lease);
      this.listener.givenBack(name);
    }
    if (this.#returning.size > 0) void this.#rounds.next();
  }

  async #round(): Promise<Map<string, string>> {
    const { link } = this;
    const wanted = this.#wanted;
    this.#wanted = new Map();
    await this.#giveBack();
    const holders = new Map<string, string>();
    for (const name of wanted.keys()) if (this.has(name)) holders.set(name, link.node);
    // One that began to go back during this round is asked for again in the next.
    const names = [...wanted.keys()].filter(
      (name) => !this.has(name) && !this.#returning.has(name),
    );
    if (names.length === 0) return holders;

    type Row = { name: string; node: string; serial: number };
    const rows = await link.query<Row>(TAKE, [link.node, ++this.#serial, names]);
    const own = rows.filter(({ node }) => node === link.node);
    if (own.length > 0) await this.listener.taking(own.map(({ name }) => name));
    for (const { name, serial } of own) {
      const lease = {
        serial,
        lingerMs: wanted.get(name)!,
        uses: 0,
        unusedSince: performance.now(),
      };
      this.#held.set(name, lease);
      this.#unused.set(name, lease);
    }
    for (const { name, node } of rows) holders.set(name, node);
    return holders;
  }

  async #giveBack(): Promise<void> {
    if (this.#returning.size === 0) return;
    const names = [...this.#returning.keys()];
    const serials = [...this.#returning.values()].map(({ serial }) => serial);
    await this.link.query(GIVE_BACK, [this.link.node, names, serials]);
    for (const name of names) this.#returning.delete(name);
  }
}
