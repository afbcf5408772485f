/** What all live streams share: one heartbeat, one flush, and each page's encoding. */
import type { EventPage } from "../engine/log/reader.js";
import { HEARTBEAT_MS } from "../protocol/frames.js";
import { type Scope, withEnvelopes } from "./envelope.js";
import type { LiveStream } from "./live-stream.js";

export class LiveStreams {
  readonly open = new Set<LiveStream>();
  readonly #heartbeat = setInterval(() => {
    for (const stream of this.open) stream.heartbeat();
  }, HEARTBEAT_MS).unref();
  #queued: LiveStream[] = [];

  // A page's subscribers are served one after another, so remembering the last page is enough.
  #batched: { page: EventPage; text: string } | undefined;
  #enveloped: { page: EventPage; frames: string[] } | undefined;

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
}
