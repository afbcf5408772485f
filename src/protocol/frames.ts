/**
 * The batched form of the live stream, which a client asks for with `?frames=batch` on
 * `R/events/live` or `R/ws`. Without it, each frame is one event with its whole envelope.
 */
import type { CustomEvent, ProtocolEvent } from "./events.js";

/** The server sends something at least this often, so a longer silence means a dead link. */
export const HEARTBEAT_MS = 15_000;

/** The query of a live stream. */
export interface StreamQuery {
  frames?: "batch";
  /** Replay the events after this sequence number first. Without it, start at the present. */
  after?: number;
  /** The last `generation` received. It tells a cursor from before a restore from a good one. */
  generation?: string;
  /** Names this client for client tool calls. Keep it across reconnects, but not across reloads. */
  responderId?: string;
  /** The client tools it can run, comma-separated. `*` stands for any. */
  tools?: string;
}

/** The answer to a WebSocket frame that carried a numeric `ref`: what HTTP would have said. */
export interface FrameReply {
  ref: number;
  status: number;
  body?: unknown;
}

/** Handle the members in the order they are listed. A frame with none is a heartbeat. */
export interface BatchFrame {
  type: "BATCH";
  /** Sent when it changes. */
  generation?: string | null;
  /**
   * Only in the first frame. Events follow from `after + 1`; `head` is the log's last event.
   * With `reset`, the cursor was not in this log, and `after` is 0.
   */
  opened?: { after: number; head: number; reset: boolean };
  /** The sequence number of `events[0]`. The events have no envelope: the client adds it. */
  first?: number;
  events?: (ProtocolEvent | CustomEvent)[];
  /**
   * Events outside the log's order: client tool calls and, once the stream has caught up, the
   * questions that are still open and were asked at or before `after`.
   */
  notices?: ProtocolEvent[];
  replies?: FrameReply[];
}
