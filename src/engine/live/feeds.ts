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

/** One connection. */
export interface Subscriber {
  readonly agentId: string;
  readonly responderId: string | undefined;
  /** The client tools that it can run. Undefined for a client that does not say. */
  tools: Set<string> | undefined;
  open(opening: StreamOpening): void;
  /** The same page object goes to every live subscriber, so its encoding can be shared. */
  deliver(page: EventPage, generation: string | undefined): void;
  notify(notice: ProtocolEvent): void;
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

  subscribers(branchKey: string): Subscriber[] {
    return [...(this.#feeds.get(branchKey)?.subscribers.keys() ?? [])];
  }

  /** `notices` follow once it has caught up. Returns a function that unsubscribes. */
  add(
    reader: LogReader,
    subscriber: Subscriber,
    opening: StreamOpening,
    notices: ProtocolEvent[],
  ): () => void {
    const { head, generation } = opening;
    const branchKey = reader.own.key;
    const feed = this.#feeds.get(branchKey) ?? { reader, head, generation, subscribers: new Map() };
    this.#feeds.set(branchKey, feed);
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
    feed.head = page.first + page.events.length - 1;
    feed.generation = generation;
    for (const [subscriber, isLive] of feed.subscribers) {
      if (isLive) subscriber.deliver(page, generation);
    }
  }

  /** A commit that seemed to fail may have been stored. Its events are then sent from the log. */
  advanceTo(branchKey: string, head: number, generation: string | undefined): void {
    const feed = this.#feeds.get(branchKey);
    if (!feed || feed.head >= head) return;
    const after = feed.head;
    Object.assign(feed, { head, generation });
    for (const [subscriber, isLive] of feed.subscribers) {
      if (isLive) void this.#catchUp(feed, subscriber, after, []);
    }
  }

  close(branchKey: string, why: Refusal): void {
    const feed = this.#feeds.get(branchKey);
    const subscribers = this.subscribers(branchKey);
    feed?.subscribers.clear();
    this.#feeds.delete(branchKey);
    for (const subscriber of subscribers) subscriber.close(why);
  }

  closeAll(why: Refusal): void {
    for (const branchKey of this.#feeds.keys()) this.close(branchKey, why);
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
