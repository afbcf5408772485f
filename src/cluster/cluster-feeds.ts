/**
 * Live streams with several nodes. A stream stays on the node that its client reached, and the
 * session's owner sends that node each commit's events. Any gap is filled from the log.
 */
import type { Address } from "../engine/conversations.js";
import type { Engine } from "../engine/engine.js";
import { Feeds, type Subscriber, type Watcher } from "../engine/live/feeds.js";
import type { Cursor } from "../engine/live/subscribe.js";
import { type EventPage, LogReader } from "../engine/log/reader.js";
import { Refusal, branchNotFound } from "../engine/refusal.js";
import type { ProtocolEvent } from "../protocol/events.js";
import { sessionLease } from "./lease-names.js";
import type { Member } from "./member.js";
import type { News } from "./messages.js";
import type { WatcherRow } from "./watchers.js";

const CHECKS_AT_ONCE = 100;

interface Stream {
  address: Address;
  branchKey: string;
  subscriber: Subscriber;
  /** Notices that came before the stream was opened. */
  early: ProtocolEvent[];
  unsubscribe?: () => void;
}

export class ClusterFeeds extends Feeds {
  readonly #streams = new Map<number, Stream>();
  #lastId = 0;

  constructor(private readonly node: { readonly member: Member; readonly engine: Engine }) {
    super();
  }

  override watchers(branchKey: string): Watcher[] {
    const rows = this.node.member.watchers.audienceOf(branchKey)?.watchers ?? [];
    return rows.map((row) => this.#watcherFor(row));
  }

  override declareTools(branchKey: string, responderId: string, tools: string[]): Promise<void> {
    return this.node.member.watchers.declareTools(branchKey, responderId, tools);
  }

  override publish(branchKey: string, page: EventPage, generation: string): void {
    if (page.events.length > 0) this.#tell({ kind: "page", branchKey, page, generation });
  }

  override advanceTo(branchKey: string, head: number, generation: string | undefined): void {
    this.#tell({ kind: "head", branchKey, head, generation });
  }

  override close(branchKey: string, { code, message }: Refusal): void {
    this.#tell({ kind: "close", branchKey, code, message });
  }

  /** Runs on the stream's node, in place of `Conversations.subscribe`. */
  async subscribe(address: Address, subscriber: Subscriber, cursor: Cursor): Promise<() => void> {
    const { branchKey } = await this.node.engine.conversations.prepare(address, cursor);
    const { member } = this.node;
    const { responderId, tools } = subscriber;
    const lease = sessionLease(address.sessionId).name;
    const row = { node: member.id, id: ++this.#lastId, lease, branchKey, responderId, tools };
    const stream: Stream = { address, branchKey, subscriber, early: [] };
    this.#streams.set(row.id, stream);
    const unsubscribe = (): void => {
      stream.unsubscribe?.();
      this.#streams.delete(row.id);
      member.watchers.remove(row);
    };
    try {
      await member.watchers.add(row);
      await this.attach(address, row, cursor);
      if (member !== this.node.member) throw reconnect();
      return unsubscribe;
    } catch (error) {
      unsubscribe();
      throw error;
    }
  }

  /** Runs on the session's owner. */
  async attach(address: Address, row: WatcherRow, cursor: Cursor): Promise<void> {
    const { member, engine } = this.node;
    await member.watchers.reread([row.lease]);
    await engine.conversations.watch(address, this.#watcherFor(row), cursor, (start) => {
      const { reader, opening, notices } = start;
      if (reader.own.key !== row.branchKey) throw reconnect();
      const { stretches } = reader;
      member.mail.send(row.node, { kind: "open", stream: row.id, stretches, opening, notices });
    });
  }

  hear(news: News): void {
    switch (news.kind) {
      case "page":
        return super.publish(news.branchKey, news.page, news.generation);
      case "head":
        return super.advanceTo(news.branchKey, news.head, news.generation);
      case "close":
        return super.close(news.branchKey, new Refusal(news.code, news.message));
      case "open":
        return this.#open(news);
      case "notice": {
        const stream = this.#streams.get(news.stream);
        if (stream?.unsubscribe) stream.subscriber.notify(news.notice);
        else stream?.early.push(news.notice);
      }
    }
  }

  /** A node that has gone may have committed something, or a delete, and not lived to tell of it. */
  async catchUp(): Promise<void> {
    const oneOfEach = new Map([...this.#streams.values()].map((one) => [one.branchKey, one]));
    const streams = [...oneOfEach.values()];
    for (let start = 0; start < streams.length; start += CHECKS_AT_ONCE) {
      const some = streams.slice(start, start + CHECKS_AT_ONCE);
      await Promise.all(some.map((stream) => this.#check(stream)));
    }
  }

  async #check({ address: { sessionId, branchId }, branchKey }: Stream): Promise<void> {
    const { services, branches } = this.node.engine;
    const row = await services.store.getBranch(sessionId, branchId);
    if (row?.key !== branchKey) return super.close(branchKey, branchNotFound(sessionId, branchId));
    // Whoever loads a branch tells its watchers where it ends.
    if (row.head.sequence > (this.headOf(branchKey) ?? Infinity)) {
      await branches.wake(sessionId, branchId);
    }
  }

  #open({ stream: id, stretches, opening, notices }: Extract<News, { kind: "open" }>): void {
    const stream = this.#streams.get(id);
    if (!stream) return;
    const reader = new LogReader(this.node.engine.services.store, stretches);
    const start = { reader, opening, notices: [...notices, ...stream.early] };
    stream.unsubscribe = this.add(stream.subscriber, start);
  }

  #tell(news: Extract<News, { branchKey: string }>): void {
    const { watchers, mail } = this.node.member;
    for (const node of watchers.audienceOf(news.branchKey)?.nodes ?? []) mail.send(node, news);
  }

  #watcherFor({ node, id, responderId, tools }: WatcherRow): Watcher {
    const { mail } = this.node.member;
    const notify = (notice: ProtocolEvent): void =>
      mail.send(node, { kind: "notice", stream: id, notice });
    return { responderId, tools, notify };
  }
}

function reconnect(): Refusal {
  return new Refusal("Unavailable", "The branch changed while the stream opened. Connect again.");
}
