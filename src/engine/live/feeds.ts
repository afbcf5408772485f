/** Who is watching each branch. A feed needs nothing else of its branch in memory. */
import type { ProtocolEvent } from "../../protocol/events.js";
import type { EventPage, LogReader } from "../log/reader.js";
import { Refusal } from "../refusal.js";

export interface StreamOpening {
  after: number;
  head: number;
  reset: boolean;
  generation: string | undefined;
}

/** Where a subscriber begins. `notices` follow once it has caught up. */
export interface StreamStart {
  reader: LogReader;
  opening: StreamOpening;
  notices: ProtocolEvent[];
}

/** One connection, as a branch sees it. It may be on another node. */
export interface Watcher {
  readonly responderId: string | undefined;
  /** The client tools that it can run. Undefined for a client that does not say. */
  tools: Set<string> | undefined;
  notify(notice: ProtocolEvent): void;
}

/** One connection to this server. */
export interface Subscriber extends Watcher {
  open(opening: StreamOpening): void;
  /** The same page object goes to every live subscriber, so its encoding can be shared. */
  deliver(page: EventPage, generation: string | undefined): void;
  /** Resolves when it has room for more. */
  drained(): Promise<void>;
  close(why: Refusal): void;
}

interface Feed {
  reader: LogReader;
  head: number;
  generation: string | undefined;
  /** Each subscriber, and whether it has caught up with `head`. */
  subscribers: Map<Subscriber, boolean>;
}

export class Feeds {
  readonly #feeds = new Map<string, Feed>();

  /** Oldest first. */
  watchers(branchKey: string): Watcher[] {
    return [...(this.#feeds.get(branchKey)?.subscribers.keys() ?? [])];
  }

  /** The number of the last event that the branch's subscribers have been told of. */
  headOf(branchKey: string): number | undefined {
    return this.#feeds.get(branchKey)?.head;
  }

  async declareTools(branchKey: string, responderId: string, tools: string[]): Promise<void> {
    for (const watcher of this.watchers(branchKey)) {
      if (watcher.responderId === responderId) watcher.tools = new Set(tools);
    }
  }

  /** Returns a function that unsubscribes. */
  add(subscriber: Subscriber, { reader, opening, notices }: StreamStart): () => void {
    const { head, generation } = opening;
    const branchKey = reader.own.key;
    const feed = this.#feeds.getOrInsert(branchKey, {
      reader,
      head,
      generation,
      subscribers: new Map(),
    });
    this.#advance(feed, head, generation);
    subscriber.open(opening);
    void this.#catchUp(feed, subscriber, opening.after, notices);
    return () => {
      const wasLast = feed.subscribers.delete(subscriber) && feed.subscribers.size === 0;
      if (wasLast) this.#feeds.delete(branchKey);
    };
  }

  publish(branchKey: string, page: EventPage, generation: string): void {
    const feed = this.#feeds.get(branchKey);
    if (!feed || page.events.length === 0) return;
    const head = page.first + page.events.length - 1;
    // When a session changes nodes, their news may cross or leave a gap.
    if (page.first !== feed.head + 1) return this.#advance(feed, head, generation);
    feed.head = head;
    feed.generation = generation;
    for (const [subscriber, isLive] of feed.subscribers) {
      if (isLive) subscriber.deliver(page, generation);
    }
  }

  /** A commit that seemed to fail may have been stored. Its events are then sent from the log. */
  advanceTo(branchKey: string, head: number, generation: string | undefined): void {
    const feed = this.#feeds.get(branchKey);
    if (feed) this.#advance(feed, head, generation);
  }

  close(branchKey: string, why: Refusal): void {
    this.#close(branchKey, why);
  }

  /** Closes the streams of this server only. */
  closeAll(why: Refusal): void {
    for (const branchKey of this.#feeds.keys()) this.#close(branchKey, why);
  }

  #close(branchKey: string, why: Refusal): void {
    const feed = this.#feeds.get(branchKey);
    const subscribers = [...(feed?.subscribers.keys() ?? [])];
    feed?.subscribers.clear();
    this.#feeds.delete(branchKey);
    for (const subscriber of subscribers) subscriber.close(why);
  }

  #advance(feed: Feed, head: number, generation: string | undefined): void {
    if (feed.head >= head) return;
    const after = feed.head;
    Object.assign(feed, { head, generation });
    for (const [subscriber, isLive] of feed.subscribers) {
      if (isLive) void this.#catchUp(feed, subscriber, after, []);
    }
  }

  async #catchUp(
    feed: Feed,
    subscriber: Subscriber,
    after: number,
    notices: ProtocolEvent[],
  ): Promise<void> {
    feed.subscribers.set(subscriber, false);
    try {
      for (let cursor = after; cursor < feed.head;) {
        const { head } = feed;
        for await (const page of feed.reader.events(cursor, head)) {
          if (!feed.subscribers.has(subscriber)) return;
          subscriber.deliver(page, feed.generation);
          await subscriber.drained();
        }
        cursor = head;
      }
    } catch (cause) {
      subscriber.close(new Refusal("Unavailable", "The log could not be read.", { cause }));
      return;
    }
    if (!feed.subscribers.has(subscriber)) return;
    feed.subscribers.set(subscriber, true);
    for (const notice of notices) subscriber.notify(notice);
  }
}
