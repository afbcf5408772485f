/**
 * A node under one id, with all that it holds. A node that is expelled throws this away, and joins
 * again as a new one, so nothing from before can be mistaken for current.
 */
import { Calls } from "./calls.js";
import { Leases } from "./leases.js";
import { Link, type LinkOptions, leftCluster } from "./link.js";
import { Mail } from "./mail.js";
import { Membership } from "./membership.js";
import type { Message, News } from "./messages.js";
import { Watchers } from "./watchers.js";

export interface MemberHost {
  serve(procedure: string, args: unknown[]): Promise<unknown>;
  hear(news: News): void;
  /** `hasAnyoneGone` also holds for the first beat, since some may have gone before it. */
  beat(hasAnyoneGone: boolean): void;
  lapsed(error: unknown): void;
  expelled(): void;
}

export class Member {
  readonly id: string;
  readonly membership: Membership;
  readonly leases: Leases;
  readonly mail: Mail<Message>;
  readonly calls: Calls;
  readonly watchers: Watchers;
  readonly #link: Link;
  #known: Set<string> | undefined;
  #recalls: Promise<void> = Promise.resolve();

  constructor(
    options: LinkOptions,
    secretCheck: string,
    private readonly host: MemberHost,
  ) {
    const link = (this.#link = new Link(options, {
      onMail: () => void this.mail.collect(),
      onNudge: () => void this.membership.renew(),
    }));
    this.id = link.node;
    this.mail = new Mail(link, (message, sender) => this.#receive(message, sender));
    this.calls = new Calls(
      (node, message) => this.mail.send(node, message),
      (procedure, args) => host.serve(procedure, args),
    );
    this.watchers = new Watchers(link, async (leases) => {
      for (const [lease, node] of await this.leases.find(leases)) {
        this.mail.send(node, { kind: "watchersChanged", lease });
      }
    });
    this.leases = new Leases(link, {
      taking: (names) => this.watchers.follow(names),
      givenBack: (name) => this.watchers.forget(name),
    });
    this.membership = new Membership(link, secretCheck, {
      renewed: (others, askedAt) => this.#onRenewed(others, askedAt),
      lapsed: (error) => {
        this.calls.failAll(error);
        host.lapsed(error);
      },
      expelled: () => host.expelled(),
    });
  }

  /** If the database cannot be told, the lease runs out by itself. */
  async leave(): Promise<void> {
    const wasCertain = this.membership.isCertain;
    this.membership.stop();
    if (wasCertain) {
      // A call that was collected and never answered could not safely be made again.
      await this.mail.stopCollecting();
      await this.mail.flush();
      await this.membership.leave().catch(() => {});
    }
    await this.close();
  }

  close(): Promise<void> {
    this.membership.stop();
    this.calls.failAll(leftCluster());
    return this.#link.close();
  }

  #receive(message: Message, sender: string): void {
    if (message.kind === "call" || message.kind === "answer") this.calls.receive(message, sender);
    else if (message.kind === "watchersChanged") void this.watchers.reread([message.lease]);
    else this.host.hear(message);
  }

  /** Each beat also makes up for a lost notification or a failed statement. */
  #onRenewed(others: Set<string>, askedAt: number): void {
    const gone = [...(this.#known ?? [])].filter((node) => !others.has(node));
    const hasAnyoneGone = !this.#known || gone.length > 0;
    this.#known = others;
    void this.#checkMail(others, askedAt)
      .catch(() => {})
      .then(() => gone.forEach((node) => this.mail.forget(node)));
    this.watchers.retryIfFailed();
    if (hasAnyoneGone) this.watchers.dropAllBut((node) => node === this.id || others.has(node));
    this.host.beat(hasAnyoneGone);
  }

  /** The last answers of a node that has gone may still be in the table, as may calls to it. */
  async #checkMail(others: Set<string>, askedAt: number): Promise<void> {
    const recall = this.#recallCalls(others);
    // An earlier beat may still be finding out which calls never arrived.
    this.#recalls = Promise.allSettled([this.#recalls, recall]).then(() => {});
    await Promise.all([recall, this.#recalls, this.mail.collectLastWords()]);
    this.calls.failUnless(others, askedAt);
  }

  async #recallCalls(others: Set<string>): Promise<void> {
    const unseen = await this.mail.recall(others);
    for (const message of unseen) if (message.kind === "call") this.calls.neverArrived(message.id);
  }
}
