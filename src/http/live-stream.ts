/** One client's live stream, whichever transport carries it: what goes into each frame, and when. */
import type { Address } from "../engine/conversations.js";
import type { StreamOpening, Subscriber } from "../engine/live/feeds.js";
import type { EventPage } from "../engine/log/reader.js";
import type { Refusal } from "../engine/refusal.js";
import type { ProtocolEvent } from "../protocol/events.js";
import type { FrameReply, StreamQuery } from "../protocol/frames.js";
import type { LiveStreams } from "./live-streams.js";
import { toProblem } from "./problem.js";

/**
 * A reader is dropped when it stays behind by the first amount, or is ever behind by the second.
 * It loses nothing: it resumes from its cursor.
 */
const BEHIND_BYTES = 4 * 2 ** 20;
const FAR_BEHIND_BYTES = 48 * 2 ** 20;
const BEHIND_MS = 2000;

const RESET_REASON = "The cursor is not in this log, which may have been restored from a backup.";

export interface Transport {
  readonly bufferedBytes: number;
  /** `head` is the last event of the log so far. */
  open(head: number): void;
  /** Sends one frame for each JSON text. `first` numbers them, if they are logged events. */
  send(frames: string[], first?: number): void;
  heartbeat(): void;
  drained(): Promise<void>;
  end(): void;
  destroy(): void;
}

export class LiveStream implements Subscriber {
  readonly responderId: string | undefined;
  readonly isBatched: boolean;
  tools: Set<string> | undefined;
  isEnded = false;

  /** The members of the next batched frame. */
  #opened = "";
  #generation: string | undefined;
  #sentGeneration: string | undefined;
  #page: EventPage | undefined;
  #notices: ProtocolEvent[] | undefined;
  #replies: FrameReply[] | undefined;
  #isQueued = false;
  #behindSince: number | undefined;

  constructor(
    private readonly streams: LiveStreams,
    private readonly transport: Transport,
    readonly address: Address,
    query: StreamQuery,
  ) {
    this.responderId = query.responderId;
    this.isBatched = query.frames === "batch";
    const saysNothing = query.tools === undefined && !this.isBatched;
    this.tools = saysNothing ? undefined : new Set(query.tools?.split(","));
  }

  open({ after, head, reset, generation }: StreamOpening): void {
    this.transport.open(head);
    if (!this.isBatched) {
      if (reset) this.notify({ type: "STREAM_RESET", reason: RESET_REASON });
      return;
    }
    this.#opened = `,"opened":${JSON.stringify({ after, head, reset })}`;
    this.#generation = generation;
    this.#queue();
  }

  deliver(page: EventPage, generation: string | undefined): void {
    if (!this.isBatched) return this.#send(this.streams.enveloped(page, this.address), page.first);
    if (this.#page || this.#notices) this.flush();
    this.#page = page;
    this.#generation = generation;
    this.#queue();
  }

  notify(notice: ProtocolEvent): void {
    const { sessionId, branchId } = this.address;
    if (!this.isBatched) return this.#send([JSON.stringify({ ...notice, sessionId, branchId })]);
    (this.#notices ??= []).push(notice);
    this.#queue();
  }

  /** Rides with the events of the same commit, so that a quick turn is one frame. */
  reply(reply: FrameReply): void {
    (this.#replies ??= []).push(reply);
    this.#queue();
  }

  drained(): Promise<void> {
    this.flush();
    return this.transport.drained();
  }

  heartbeat(): void {
    if (this.isBatched) this.#send(['{"type":"BATCH"}']);
    if (this.#keepsUp()) this.transport.heartbeat();
  }

  close(why: Refusal): void {
    const problem = toProblem(why, () => {});
    // Only a deleted session is worth telling: after anything else the client should reconnect.
    if (this.isBatched && problem.status === 404)
      this.reply({ ref: 0, status: 404, body: problem });
    // Or else an input that is on its way would bring a deleted session back.
    if (problem.status === 404) this.isEnded = true;
    // Later than now, so that the refusals of its inputs go out first.
    setImmediate(() => this.transport.end());
  }

  /** Its credentials no longer count. A client with fresh ones resumes from its cursor. */
  end(): void {
    this.flush();
    this.isEnded = true;
    this.transport.end();
  }

  flush(): void {
    if (!this.#isQueued) return;
    this.#isQueued = false;
    let frame = '{"type":"BATCH"';
    if (this.#generation !== this.#sentGeneration) {
      frame += `,"generation":${JSON.stringify(this.#generation ?? null)}`;
    }
    frame += this.#opened;
    if (this.#page) frame += this.streams.batched(this.#page);
    if (this.#notices) frame += `,"notices":${JSON.stringify(this.#notices)}`;
    if (this.#replies) frame += `,"replies":${JSON.stringify(this.#replies)}`;
    this.#sentGeneration = this.#generation;
    this.#opened = "";
    this.#page = this.#notices = this.#replies = undefined;
    this.#send([`${frame}}`]);
  }

  #queue(): void {
    if (!this.#isQueued) this.streams.flushSoon(this);
    this.#isQueued = true;
  }

  #send(frames: string[], first?: number): void {
    if (this.#keepsUp()) this.transport.send(frames, first);
  }

  #keepsUp(): boolean {
    const behind = this.transport.bufferedBytes;
    if (behind <= BEHIND_BYTES) {
      this.#behindSince = undefined;
      return true;
    }
    this.#behindSince ??= Date.now();
    if (behind <= FAR_BEHIND_BYTES && Date.now() - this.#behindSince < BEHIND_MS) return true;
    this.transport.destroy();
    return false;
  }
}
