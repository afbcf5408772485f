/** Runs each procedure on the node that has its lease. Calls made in order arrive in order. */
import { Line } from "../engine/line.js";
import { shuttingDown } from "../engine/refusal.js";
import { systemClock } from "../protocol/clock.js";
import { Declined, Unanswered } from "./calls.js";
import type { LeaseName } from "./lease-names.js";
import type { Member } from "./member.js";
import { Retries } from "./retries.js";

/** Longer than a node takes to drain, or to be found dead. */
const PATIENCE_MS = 10_000;

export interface Procedure {
  name: string;
  leaseFor(args: unknown[]): LeaseName;
  /** Whether to make the call again if its node goes without answering. */
  isRepeatable(args: unknown[]): boolean;
  run(args: unknown[]): Promise<unknown>;
}

interface Route {
  node: string;
  calls: number;
  /** The node has turned a call away, or gone. */
  isStale: boolean;
}

export class Router {
  isDraining = false;
  readonly #lookups = new Map<string, Promise<string>>();
  /** Where calls have lately been sent. If that is out of date, the node there passes them on. */
  readonly #routes = new Map<string, Route>();
  readonly #retries = new Retries(
    (name) => this.#lookups.has(name) || (this.#routes.get(name)?.calls ?? 0) > 0,
  );
  /** The calls that wait to learn who has their lease. */
  readonly #line = new Line(systemClock);
  #lastTicket = 0;

  constructor(private readonly node: { readonly member: Member }) {}

  /** `isForwarded` says that another node has sent the call here. */
  run(procedure: Procedure, args: unknown[], isForwarded = false): Promise<unknown> {
    const lease = procedure.leaseFor(args);
    const { membership, leases } = this.node.member;
    const isLeaving = this.isDraining && lease.isDrained;
    if (isLeaving && isForwarded) return Promise.reject(new Declined());
    const wouldOvertake = this.#retries.has(lease.name) || this.#lookups.has(lease.name);
    if (!isLeaving && !wouldOvertake && leases.has(lease.name) && membership.isCertain) {
      return this.#runHere(procedure, args, lease);
    }
    return this.#seek(procedure, args, lease, isForwarded);
  }

  /** Throws if this node is too far behind with finding leases to take another input. */
  requireRoom(): void {
    this.#line.requireRoom(this.#line.length);
  }

  forgetIdleRoutes(): void {
    for (const [name, { calls }] of this.#routes) if (calls === 0) this.#routes.delete(name);
  }

  async #runHere(procedure: Procedure, args: unknown[], lease: LeaseName): Promise<unknown> {
    const release = this.node.member.leases.keep(lease.name);
    try {
      return await procedure.run(args);
    } finally {
      release();
    }
  }

  async #seek(
    procedure: Procedure,
    args: unknown[],
    lease: LeaseName,
    isForwarded: boolean,
  ): Promise<unknown> {
    const { name } = lease;
    const ticket = ++this.#lastTicket;
    const giveUpAt = performance.now() + PATIENCE_MS;
    for (; ; await this.#retries.wait(name, ticket)) {
      if (this.#retries.has(name)) continue;
      try {
        // Only the first node goes by a remembered route, so a call cannot go round in a circle.
        const remembered = isForwarded ? undefined : this.#rememberedHolder(name);
        const holder = this.#lookups.get(name) ?? remembered ?? this.#lookUp(lease);
        if (holder instanceof Promise) this.#joinLine(holder);
        const node = await holder;
        if (this.#retries.has(name)) throw new Declined();
        const { id, leases } = this.node.member;
        if (node !== id) return await this.#forward(node, procedure, args, lease);
        if (!leases.has(name) || (this.isDraining && lease.isDrained)) throw new Declined();
        return await this.#runHere(procedure, args, lease);
      } catch (error) {
        const isSafe =
          error instanceof Declined ||
          (error instanceof Unanswered && procedure.isRepeatable(args));
        if (!isSafe || performance.now() > giveUpAt) throw error;
      }
    }
  }

  #joinLine(lookup: Promise<string>): void {
    const line = this.#line;
    const joinedAt = line.join();
    void lookup
      .then(() => line.noteServed(joinedAt))
      // The call that waits for it reports the failure.
      .catch(() => {})
      .finally(() => line.leave());
  }

  /** None during an outage, or the mail would keep every refused call, and make it afterwards. */
  #rememberedHolder(name: string): string | undefined {
    const route = this.#routes.get(name);
    return route?.isStale === false && this.node.member.membership.isCertain
      ? route.node
      : undefined;
  }

  #lookUp(lease: LeaseName): Promise<string> {
    const lookup = this.#findHolder(lease).finally(() => this.#lookups.delete(lease.name));
    this.#lookups.set(lease.name, lookup);
    return lookup;
  }

  async #findHolder(lease: LeaseName): Promise<string> {
    const { membership, leases } = this.node.member;
    if (!membership.isCertain) await membership.renew();
    if (!this.isDraining || !lease.isDrained) return leases.take(lease);
    const others = [...membership.others];
    if (others.length === 0) throw shuttingDown();
    return others[Math.floor(Math.random() * others.length)]!;
  }

  async #forward(
    node: string,
    procedure: Procedure,
    args: unknown[],
    { name }: LeaseName,
  ): Promise<unknown> {
    let route = this.#routes.get(name);
    if (route?.node !== node || route.isStale) {
      this.#routes.set(name, (route = { node, calls: 0, isStale: false }));
    }
    route.calls++;
    try {
      return await this.node.member.calls.make(node, procedure.name, args);
    } catch (error) {
      route.isStale ||= error instanceof Declined || error instanceof Unanswered;
      throw error;
    } finally {
      route.calls--;
    }
  }
}
