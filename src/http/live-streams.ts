/** What all live streams share: one heartbeat, one flush, and each page's encoding. */
import { setImmediate as nextPass } from "node:timers/promises";
import type { EventPage } from "../engine/log/reader.js";
import type { Principal } from "../engine/principal.js";
import { Alarm, systemClock } from "../protocol/clock.js";
import { HEARTBEAT_MS } from "../protocol/frames.js";
import { type Scope, withEnvelopes } from "./envelope.js";
import type { LiveStream } from "./live-stream.js";

/** Thousands at once would hold up the streams that have something to say. */
const HEARTBEATS_PER_PASS = 100;

export class LiveStreams {
  /** Each with the alarm that ends it when its token expires. */
  readonly #open = new Map<LiveStream, Alarm | undefined>();
  readonly #heartbeat = setInterval(() => void this.#beat(), HEARTBEAT_MS).unref();
  #queued: LiveStream[] = [];

  // A page's subscribers are served one after another, so remembering the last page is enough.
  #batched: { page: EventPage; text: string } | undefined;
  #enveloped: { page: EventPage; frames: string[] } | undefined;

  get count(): number {
    return this.#open.size;
  }

  add(stream: LiveStream): void {
    const { expiresAt } = stream.address.principal;
    this.#open.set(stream, expiresAt === undefined ? undefined : endAt(expiresAt, stream));
  }

  remove(stream: LiveStream): void {
    this.#open.get(stream)?.clear();
    this.#open.delete(stream);
  }

  endWhere(matches: (principal: Principal) => boolean): void {
    for (const stream of this.#open.keys()) if (matches(stream.address.principal)) stream.end();
  }

  batched(page: EventPage): string {
    if (this.#batched?.page !== page) {
      this.#batched = { page, text: `,"first":${page.first},"events":[${page.events.join(",")}]` };
    }
    return this.#batched.text;
  }

  enveloped(page: EventPage, scope: Scope): string[] {
    if (this.#enveloped?.page !== page) {
      this.#enveloped = { page, frames: withEnvelopes(page, scope) };
    }
    return this.#enveloped.frames;
  }

  /** A tick runs after the promises of a commit have settled, so its replies are ready by then. */
  flushSoon(stream: LiveStream): void {
    if (this.#queued.push(stream) > 1) return;
    process.nextTick(() => {
      const queued = this.#queued;
      this.#queued = [];
      for (const stream of queued) stream.flush();
    });
  }

  close(): void {
    clearInterval(this.#heartbeat);
  }

  async #beat(): Promise<void> {
    let count = 0;
    for (const stream of this.#open.keys()) {
      stream.heartbeat();
      if (++count % HEARTBEATS_PER_PASS === 0) await nextPass();
    }
  }
}

function endAt(time: number, stream: LiveStream): Alarm {
  // An alarm for a distant time rings early.
  const alarm = new Alarm(systemClock, () =>
    Date.now() < time ? alarm.ringBy(time) : stream.end(),
  );
  alarm.ringBy(time);
  return alarm;
}
