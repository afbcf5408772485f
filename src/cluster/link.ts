/** One member's connections to the database, apart from the store's. */
import { randomUUID } from "node:crypto";
import type pg from "pg";
import { Refusal } from "../engine/refusal.js";
import { type ConnectionOptions, createPool, statementName } from "../store/postgres/connection.js";

const EVERYONE = "dormer_nodes";
/** Short enough for another try within the lease. */
const URGENT_TIMEOUT_MS = 1500;
/** Long enough for a batch of full parcels. */
const TIMEOUT_MS = 10_000;
const CONNECTIONS = 3;

export type LinkOptions = Required<ConnectionOptions>;

export class Link {
  /** It is also the channel on which the member hears of mail. */
  readonly node = randomUUID().replaceAll("-", "").slice(-20);
  /** A connection of its own, so that no amount of work can hold up a heartbeat. */
  readonly #urgent: pg.Pool;
  readonly #ordinary: pg.Pool;
  #closing: Promise<unknown> | undefined;

  constructor(options: LinkOptions, listener: { onMail(): void; onNudge(): void }) {
    this.#ordinary = createPool(options, CONNECTIONS);
    this.#urgent = createPool(options, 1, `LISTEN ${EVERYONE}; LISTEN "${this.node}";`);
    this.#urgent.on("connect", (client) => {
      client.on("notification", ({ channel }) => {
        if (channel === EVERYONE) listener.onNudge();
        else listener.onMail();
      });
    });
  }

  query<Row>(text: string, values: unknown[]): Promise<Row[]> {
    return this.#run(this.#ordinary, { text, values }, TIMEOUT_MS);
  }

  urgently<Row>(text: string, values: unknown[] = []): Promise<Row[]> {
    return this.#run(this.#urgent, { text, values }, URGENT_TIMEOUT_MS);
  }

  /** Has every node look at the list of nodes now. */
  async nudgeAll(): Promise<void> {
    await this.urgently(`NOTIFY ${EVERYONE}`);
  }

  async close(): Promise<void> {
    await (this.#closing ??= Promise.all([this.#urgent.end(), this.#ordinary.end()]));
  }

  async #run<Row>(pool: pg.Pool, query: pg.QueryConfig, timeoutMs: number): Promise<Row[]> {
    const prepared = { ...query, name: statementName(query.text), query_timeout: timeoutMs };
    try {
      return (await pool.query(prepared)).rows as Row[];
    } catch (cause) {
      throw this.#closing ? leftCluster() : unreachable(cause);
    }
  }
}

export function leftCluster(): Refusal {
  return new Refusal("Unavailable", "The node has lost its lease, or stopped. Send this again.");
}

function unreachable(cause: unknown): Refusal {
  const message = "The server cannot reach its database. Send this again in a moment.";
  return new Refusal("Unavailable", message, { cause });
}
