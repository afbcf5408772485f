/** Runs statements on pooled connections, and gives up on a database that does not answer. */
import type { Socket } from "node:net";
import pg from "pg";
import { StoreUnavailableError } from "../store.js";
import {
  SILENCE_MS,
  createPool,
  describeDatabase,
  statementName,
  type ConnectionOptions,
} from "./connection.js";
import { sql, type Parameter, type Sql } from "./sql.js";

export type Query = <Row>(statement: Sql) => Promise<Row[]>;

/** These statements follow an index whatever the statistics say, so each is planned once. */
const INDEX_ONLY_PLANS = `
SET plan_cache_mode = force_generic_plan;
SET enable_bitmapscan = off;
SET enable_sort = off;
`;

const DEADLOCK = "40P01";
const DEADLOCK_TRIES = 3;
/**
 * A broken connection, a lack of room, a shutdown, a failing disk, a standby that takes no writes,
 * a transaction that was idle for too long, or a lock that stays taken.
 */
const UNAVAILABLE = /^(08|53|57|58|25006|25P03|40P01|55P03)/;

export class Database {
  /** Where it is, for messages. */
  readonly address: string;
  // Apart, so that neither many reads nor a slow report can hold up a commit.
  readonly #commits: pg.Pool;
  readonly #quick: pg.Pool;
  readonly #slow: pg.Pool;
  readonly #idle = new Set<pg.PoolClient>();

  constructor(options: ConnectionOptions) {
    this.address = describeDatabase(options);
    this.#commits = createPool(options, 2, INDEX_ONLY_PLANS);
    this.#quick = createPool(options, 6, INDEX_ONLY_PLANS);
    this.#slow = createPool(options, 3);
    for (const pool of this.#pools) {
      pool.on("release", (_, client) => this.#idle.add(client));
      pool.on("acquire", (client) => this.#idle.delete(client));
      pool.on("remove", (client) => this.#idle.delete(client));
    }
  }

  readonly commitQuery: Query = (statement) => this.#runAlone(this.#commits, statement);

  readonly query: Query = (statement) => this.#runAlone(this.#quick, statement);

  /** For work that grows with the data. It is waited for as long as the database is at it. */
  readonly slowQuery: Query = (statement) => this.#runAlone(this.#slow, statement);

  /** If `work` throws, nothing is stored and the call rejects with that error. */
  transaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    return this.#transaction(this.#quick, work);
  }

  slowTransaction<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    return this.#transaction(this.#slow, work);
  }

  /** A slow transaction that stores nothing unless `work` gives true. */
  async slowAttempt(work: (query: Query) => Promise<boolean>): Promise<boolean> {
    const refused = new Error("The attempt was refused.");
    try {
      return await this.slowTransaction(async (query) => {
        if (await work(query)) return true;
        throw refused;
      });
    } catch (error) {
      if (error === refused) return false;
      throw error;
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#pools.map((pool) => pool.end()));
  }

  get #pools(): pg.Pool[] {
    return [this.#commits, this.#quick, this.#slow];
  }

  async #runAlone<Row>(pool: pg.Pool, statement: Sql): Promise<Row[]> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#withConnection(pool, (query) => query<Row>(statement));
      } catch (error) {
        const isDeadlock = ((error as Error).cause as pg.DatabaseError)?.code === DEADLOCK;
        if (!isDeadlock || tries === DEADLOCK_TRIES) throw error;
      }
    }
  }

  #transaction<Result>(pool: pg.Pool, work: (query: Query) => Promise<Result>): Promise<Result> {
    return this.#withConnection(pool, async (query) => {
      await query(sql`BEGIN`);
      try {
        const result = await work(query);
        await query(sql`COMMIT`);
        return result;
      } catch (error) {
        if (!(error instanceof StoreUnavailableError)) await query(sql`ROLLBACK`);
        throw error;
      }
    });
  }

  async #withConnection<Result>(
    pool: pg.Pool,
    work: (query: Query) => Promise<Result>,
  ): Promise<Result> {
    const client = await pool.connect().catch((error: unknown) => {
      throw this.#unavailable(error);
    });
    const stopWatching = this.#watch(client, pool === this.#slow);
    let isBroken = false;
    try {
      return await work((statement) => this.#run(client, statement, pool !== this.#slow));
    } catch (error) {
      isBroken = error instanceof StoreUnavailableError;
      throw error;
    } finally {
      stopWatching();
      client.release(isBroken);
    }
  }

  async #run<Row>(client: pg.PoolClient, statement: Sql, isPrepared: boolean): Promise<Row[]> {
    const values: Parameter[] = [];
    const text = statement.render(values);
    const name = isPrepared ? statementName(text) : undefined;
    try {
      return (await client.query({ text, name, values })).rows as Row[];
    } catch (error) {
      if (!(error instanceof pg.DatabaseError) || UNAVAILABLE.test(error.code!)) {
        throw this.#unavailable(error);
      }
      throw error;
    }
  }

  /** Cuts the connection once no bytes move either way, so a large value may take its time. */
  #watch(client: pg.PoolClient, isPatient: boolean): () => void {
    const socket = client.connection.stream as Socket;
    let isWatching = true;
    const check = async (): Promise<void> => {
      const isWorking = isPatient && (await this.#isWorking(client));
      if (!isWatching) return;
      if (isWorking) socket.setTimeout(SILENCE_MS);
      else this.#cutOff(client);
    };
    const onTimeout = (): void => void check();
    socket.setTimeout(SILENCE_MS).on("timeout", onTimeout);
    return () => {
      isWatching = false;
      socket.setTimeout(0).off("timeout", onTimeout);
    };
  }

  /** The idle connections go too, or each would cost a later call the same wait. */
  #cutOff(silent: pg.PoolClient): void {
    for (const { connection } of [silent, ...this.#idle]) {
      connection.stream.destroy(new Error(`no answer for ${SILENCE_MS / 1000} s`));
    }
  }

  async #isWorking(client: pg.PoolClient): Promise<boolean> {
    const { processID } = client as unknown as { processID: number };
    const found = await this.query(
      sql`SELECT FROM pg_stat_activity WHERE pid = ${processID} AND state = 'active'`,
    ).catch(() => []);
    return found.length > 0;
  }

  /** The driver's own error is left out unless it came from the server: it may hold the URL. */
  #unavailable(error: unknown): StoreUnavailableError {
    const { message, code } = error as Error & { code?: string };
    return new StoreUnavailableError(
      `PostgreSQL at ${this.address} is unavailable: ${message || code}`,
      error instanceof pg.DatabaseError ? { cause: error } : undefined,
    );
  }
}
