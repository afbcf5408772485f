/** Makes a server one of several nodes that share a PostgreSQL database, and nothing else. */
import { setTimeout as sleep } from "node:timers/promises";
import { Vault } from "../engine/config/vault.js";
import type { Engine } from "../engine/engine.js";
import { describeError } from "../protocol/errors.js";
import { Declined } from "./calls.js";
import { ClusterFeeds } from "./cluster-feeds.js";
import { sessionLease } from "./lease-names.js";
import { type LinkOptions, leftCluster } from "./link.js";
import { Member } from "./member.js";
import { type ServerParts, placeMethods } from "./placement.js";
import { Procedures } from "./procedures.js";
import { Rounds } from "./rounds.js";
import { Router } from "./router.js";

const REFRESH = "refresh";
/** For a node that came and went between two beats, and left a deadline behind. */
const BEATS_PER_WAKE_SCAN = 60;
/** How long a node that stops waits for the calls that it has taken. */
const LAST_CALLS_MS = 1000;

export interface ClusterOptions extends LinkOptions {
  secret: string;
  warn: (text: string) => void;
}

export class Cluster {
  member: Member;
  engine!: Engine;
  readonly feeds = new ClusterFeeds(this);
  readonly #router = new Router(this);
  readonly #procedures = new Procedures(this, this.#router);
  readonly #secretCheck: string;
  readonly #refreshing = new Rounds(() => this.#refreshHere());
  readonly #refreshingAll = new Rounds(() => this.#refreshAll());
  readonly #catchingUp = new Rounds(() => this.feeds.catchUp());
  /** Set once the server has started. */
  #refresh: (() => Promise<void>) | undefined;
  /** As whom this node last read the settings. */
  #refreshedAs: Member | undefined;
  #beats = 0;
  #isLapsed = false;
  #takesCalls = false;

  constructor(private readonly options: ClusterOptions) {
    this.#secretCheck = new Vault(options.secret).keyFor("cluster").toString("hex");
    this.member = this.#newMember();
  }

  /** If not, the other nodes may have changed a setting without waiting for this one. */
  get isCurrent(): boolean {
    return this.member.membership.isCertain && this.#refreshedAs === this.member;
  }

  /** Call it once the store has made its tables. `predecessor` is the `name` of a node known dead. */
  join(predecessor: string | undefined): Promise<void> {
    return this.member.membership.joinFirstTime(predecessor);
  }

  /** From now on, these parts' methods run on the nodes that `placement.ts` names. */
  place(parts: ServerParts): void {
    this.engine = parts.engine;
    placeMethods(this.#procedures, parts, this.feeds);
  }

  /** `refresh` reads again what an operator may have changed through another node. */
  start(refresh: () => Promise<void>): Promise<void> {
    this.#refresh = refresh;
    this.#takesCalls = true;
    return this.#refreshing.next();
  }

  keepSession(sessionId: string): () => void {
    return this.member.leases.keep(sessionLease(sessionId).name);
  }

  /** Rejects if other nodes have taken over this one's work, as after a long pause. */
  confirm(): Promise<void> {
    return this.member.membership.untilCertain();
  }

  /** If the others cannot be told now, they are told when the database is back. */
  refreshAll(): Promise<void> {
    return this.#refreshingAll.next().catch(() => {});
  }

  /**
   * New work goes to other nodes, and each session is given up as soon as it is out of memory.
   * Shared cubbies are served until the turns here have ended, since those may need them.
   */
  async drain(graceMs: number): Promise<void> {
    this.#router.isDraining = true;
    await this.engine.branches.windDown(graceMs);
    this.#takesCalls = false;
    const timeUp = sleep(LAST_CALLS_MS, undefined, { ref: false });
    await Promise.race([this.member.calls.answered(), timeUp]);
  }

  leave(): Promise<void> {
    return this.member.leave();
  }

  #newMember(): Member {
    return new Member(this.options, this.#secretCheck, {
      serve: (name, args) => this.#serve(name, args),
      hear: (news) => this.feeds.hear(news),
      beat: (hasAnyoneGone) => this.#onBeat(hasAnyoneGone),
      lapsed: (error) => this.#onLapsed(error),
      expelled: () => this.#rejoin(),
    });
  }

  #serve(name: string, args: unknown[]): Promise<unknown> {
    if (name === REFRESH) return this.#refreshing.next();
    return this.#takesCalls ? this.#procedures.serve(name, args) : Promise.reject(new Declined());
  }

  async #refreshHere(): Promise<void> {
    const { member } = this;
    await this.#refresh?.();
    this.#refreshedAs = member;
  }

  async #refreshAll(): Promise<void> {
    const { membership, calls } = this.member;
    await membership.renew();
    const others = [...membership.others].map((node) => calls.make(node, REFRESH, []));
    await Promise.allSettled([this.#refreshing.next(), ...others]);
  }

  #onBeat(hasAnyoneGone: boolean): void {
    if (this.#isLapsed) this.options.warn("The database can be reached again.");
    this.#isLapsed = false;
    this.member.leases.giveBackUnused({ atOnce: this.#router.isDraining });
    this.#router.forgetIdleRoutes();
    if (!this.#refresh || this.#router.isDraining) return;
    for (const rounds of [this.#refreshing, this.#refreshingAll, this.#catchingUp]) {
      rounds.retryIfFailed();
    }
    if (hasAnyoneGone || ++this.#beats % BEATS_PER_WAKE_SCAN === 0) {
      void this.engine.branches.wakeDue();
    }
    if (!hasAnyoneGone) return;
    // It may have stored a change, and not lived to tell of it.
    void this.#refreshing.next();
    void this.#catchingUp.next();
  }

  #onLapsed(error: unknown): void {
    const { message } = describeError((error as Error).cause ?? error);
    if (this.#refresh && !this.#isLapsed) {
      this.options.warn(`The database cannot be reached, so requests are refused. ${message}`);
    }
    this.#isLapsed = true;
  }

  #rejoin(): void {
    const text = "This node lost its lease, and joins again. Its turns resume on any node.";
    const why = leftCluster();
    this.engine?.branches.forgetAll(why);
    this.feeds.closeAll(why);
    void this.member.close();
    this.member = this.#newMember();
    this.member.membership.start();
    // The database may have been restored, and cursors into the lost part must not pass.
    if (this.engine) this.engine.services.generation = this.member.id;
    this.options.warn(text);
  }
}
