/**
 * Live streams with several nodes. A stream stays on the node that its client reached, and the
 * session's owner sends that node each commit's events. Any gap is filled from the log.
 */
import type { Address } from "../engine/conversations.js";
import { offerClientTools } from "../engine/door/client-tools.js";
import { MAX_OPEN_QUESTIONS } from "../engine/door/questions.js";
import type { Engine } from "../engine/engine.js";
import { Feeds, type Subscriber, type Watcher } from "../engine/live/feeds.js";
import type { Cursor } from "../engine/live/subscribe.js";
import { type EventPage, LogReader } from "../engine/log/reader.js";
import { Refusal, branchNotFound } from "../engine/refusal.js";
import type { ProtocolEvent } from "../protocol/events.js";
import { sessionLease } from "./lease-names.js";
import type { Member } from "./member.js";
import type { News, Opened } from "./messages.js";
import type { WatcherRow } from "./watchers.js";

const CHECKS_AT_ONCE = 100;

interface Stream {
  address: Address;
  row: WatcherRow;
  subscriber: Subscriber;
  /** The latest client tool calls that it was given. */
  toldOf: string[];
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
    const stream: Stream = { address, row, subscriber, toldOf: [], early: [] };
    this.#streams.set(row.id, stream);
    const unsubscribe = (): void => {
      stream.unsubscribe?.();
      this.#streams.delete(row.id);
      member.watchers.remove(row);
    };
    try {
      await member.watchers.add(row);
      const opened = await this.attach(address, row, cursor);
      if (member !== this.node.member) throw reconnect();
      this.#open(opened);
      return unsubscribe;
    } catch (error) {
      unsubscribe();
      throw error;
    }
  }

  /**
   * Runs on the session's owner. The opening is sent as news, to be ahead of later events. It is also
   * the result, which may arrive first by way of a third node.
   */
  async attach(address: Address, row: WatcherRow, cursor: Cursor): Promise<Opened> {
    const { member, engine } = this.node;
    await member.watchers.reread([row.lease]);
    return engine.conversations.watch(address, this.#watcherFor(row), cursor, (start) => {
      const { reader, opening, notices } = start;
      if (reader.own.key !== row.branchKey) throw reconnect();
      const { stretches } = reader;
      const opened: Opened = { kind: "open", stream: row.id, stretches, opening, notices };
      member.mail.send(row.node, opened);
      return opened;
    });
  }

  /** Runs on the session's owner, which tells the stream again of the tool calls that it was given. */
  async remind({ sessionId, branchId }: Address, row: WatcherRow): Promise<void> {
    const branch = await this.node.engine.branches.load(sessionId, branchId);
    if (branch?.log.key === row.branchKey) offerClientTools(branch, this.#watcherFor(row));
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
      case "notice":
        return this.#notify(news.stream, news.notice);
    }
  }

  /** A node that has gone may have committed something, or a delete, and not lived to tell of it. */
  async catchUp(): Promise<void> {
    const streams = [...this.#streams.values()];
    for (let start = 0; start < streams.length; start += CHECKS_AT_ONCE) {
      const some = streams.slice(start, start + CHECKS_AT_ONCE);
      await Promise.all(some.map((stream) => this.#check(stream)));
    }
  }

  async #check({ address, row: watcher }: Stream): Promise<void> {
    const { sessionId, branchId } = address;
    const { branchKey } = watcher;
    const { services, branches } = this.node.engine;
    const row = await services.store.getBranch(sessionId, branchId);
    if (row?.key !== branchKey) return super.close(branchKey, branchNotFound(sessionId, branchId));
    // Whoever loads a branch tells its watchers where it ends.
    if (row.head.sequence > (this.headOf(branchKey) ?? Infinity)) {
      await branches.wake(sessionId, branchId);
    }
    const hasOpenTurn = row.pinnedBundle !== null;
    if (hasOpenTurn && watcher.responderId !== undefined) await this.remind(address, watcher);
  }

  #notify(id: number, notice: ProtocolEvent): void {
    const stream = this.#streams.get(id);
    if (!stream) return;
    if (notice.type === "CLIENT_TOOL_INVOKE_REQUEST") {
      if (stream.toldOf.includes(notice.requestId)) return;
      stream.toldOf = [notice.requestId, ...stream.toldOf].slice(0, MAX_OPEN_QUESTIONS);
    }
    if (stream.unsubscribe) stream.subscriber.notify(notice);
    else stream.early.push(notice);
  }

  #open({ stream: id, stretches, opening, notices }: Opened): void {
    const stream = this.#streams.get(id);
    if (!stream || stream.unsubscribe) return;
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
