/**
 * This node's row in `nodes`. It is renewed twice a second, and any node removes one that has run
 * out, by the database's clock. The store takes no commit from a node without a row.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { type Link, leftCluster } from "./link.js";
import { Rounds } from "./rounds.js";

const LEASE_MS = 3000;
const BEAT_MS = 500;
const LEASE = `interval '${LEASE_MS} milliseconds'`;

/** After a restart of the database every lease has run out, so all get time to be renewed. */
const HAS_RUN_OUT = `(expires_at = '-infinity'
  OR greatest(expires_at, pg_postmaster_start_time() + ${LEASE}) < now())`;

const RENEW = `
  WITH renewed AS (UPDATE nodes SET expires_at = now() + ${LEASE} WHERE id = $1 RETURNING id)
  SELECT id, false AS has_run_out FROM renewed
  UNION ALL SELECT id, ${HAS_RUN_OUT} FROM nodes WHERE id <> $1`;

/** A node that was paused in mid-statement may hold locks that its successor needs. */
const DISCONNECT = `
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE usename = current_user AND application_name <> current_setting('application_name')
    AND application_name IN (SELECT connection_name FROM nodes WHERE ${HAS_RUN_OUT})`;

const REMOVE = `
  DELETE FROM nodes WHERE id IN (SELECT id FROM nodes WHERE ${HAS_RUN_OUT} FOR UPDATE SKIP LOCKED)`;

/** A sender that lives takes back its own mail, to learn which of it was never seen. */
const REMOVE_ORPHANED_MAIL = `
  DELETE FROM mail WHERE NOT EXISTS (SELECT FROM nodes WHERE id IN (recipient, sender))`;

const EXPIRE = "UPDATE nodes SET expires_at = '-infinity' WHERE connection_name = $1";

/** It is one statement, so that a node which stops half way holds no lock. */
const JOIN = `
  INSERT INTO nodes (id, expires_at, connection_name, secret_check)
  SELECT $1, now() + ${LEASE}, current_setting('application_name'), $2
  FROM pg_advisory_xact_lock(hashtext('dormer.membership')) ON CONFLICT DO NOTHING`;

const WITH_OTHER_SECRET = `
  SELECT 1 FROM nodes WHERE secret_check <> $1 AND expires_at > now()`;

export interface MembershipListener {
  /** `others` were all the other nodes at some moment after `askedAt`. */
  renewed(others: Set<string>, askedAt: number): void;
  /** The lease has run out without word from the database. It may yet be renewed. */
  lapsed(error: unknown): void;
  /** The row is gone, and with it all that this node held. */
  expelled(): void;
}

export class Membership {
  others = new Set<string>();
  readonly #beats = new Rounds(() => this.#beat());
  #state: "new" | "joined" | "stopped" = "new";
  #validUntil = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly link: Link,
    private readonly secretCheck: string,
    private readonly listener: MembershipListener,
  ) {}

  /** Whether no other node can have taken over yet. The clock runs on through a pause. */
  get isCertain(): boolean {
    return performance.now() < this.#validUntil;
  }

  /** Unlike `start`, it waits, and fails if the node does not belong with the others. */
  async joinFirstTime(predecessor: string | undefined): Promise<void> {
    if (predecessor) await this.link.urgently(EXPIRE, [predecessor]);
    this.start();
    await this.renew();
    if ((await this.link.urgently(WITH_OTHER_SECRET, [this.secretCheck])).length === 0) return;
    throw new Error(
      "Other nodes on this database have another DORMER_SECRET. Give them all the same one.",
    );
  }

  start(): void {
    this.#timer = setInterval(() => void this.renew(), BEAT_MS);
    void this.renew();
  }

  /** Rejects if the database cannot be reached, or the node has been expelled. */
  renew(): Promise<void> {
    return this.#beats.next();
  }

  /** Waits out any outage. Rejects if the node has been expelled. */
  async untilCertain(): Promise<void> {
    while (!this.isCertain) {
      if (this.#state === "stopped") throw leftCluster();
      await this.renew().catch(() => sleep(BEAT_MS));
    }
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#state = "stopped";
    this.#validUntil = 0;
  }

  /** Spares the others the wait for the lease to run out. */
  async leave(): Promise<void> {
    await this.link.urgently("DELETE FROM nodes WHERE id = $1", [this.link.node]);
    await this.#announceRemoval();
  }

  async #beat(): Promise<void> {
    const { link, listener } = this;
    const askedAt = performance.now();
    const rows = await this.#renewRow().catch((error: unknown) => {
      if (!this.isCertain && this.#state !== "stopped") listener.lapsed(error);
      throw error;
    });
    if (this.#state === "stopped") throw leftCluster();
    this.others = new Set(rows.map(({ id }) => id));
    if (!this.others.delete(link.node)) {
      this.stop();
      listener.expelled();
      throw leftCluster();
    }
    this.#validUntil = askedAt + LEASE_MS;
    listener.renewed(this.others, askedAt);
    if (rows.some((row) => row.has_run_out)) await this.#removeExpired().catch(() => {});
  }

  async #renewRow(): Promise<{ id: string; has_run_out: boolean }[]> {
    const { link } = this;
    if (this.#state === "new") {
      await link.urgently(JOIN, [link.node, this.secretCheck]);
      if (this.#state === "new") this.#state = "joined";
      await link.nudgeAll();
    }
    return link.urgently(RENEW, [link.node]);
  }

  async #removeExpired(): Promise<void> {
    // Some hosts do not allow it. The locks then go when their transactions time out.
    await this.link.urgently(DISCONNECT).catch(() => {});
    await this.link.urgently(REMOVE);
    await this.#announceRemoval();
  }

  async #announceRemoval(): Promise<void> {
    await this.link.nudgeAll();
    await this.link.urgently(REMOVE_ORPHANED_MAIL);
  }
}
