/** All that nodes say to each other. */
import type { StreamStart } from "../engine/live/feeds.js";
import type { EventPage, Stretch } from "../engine/log/reader.js";
import type { RefusalCode } from "../engine/refusal.js";
import type { ProtocolEvent } from "../protocol/events.js";
import type { CallMessage } from "./calls.js";

export interface Opened extends Omit<StreamStart, "reader"> {
  kind: "open";
  stream: number;
  stretches: Stretch[];
}

/** From a session's owner to the nodes with streams on it. It tells only of what is committed. */
export type News =
  | Opened
  | { kind: "notice"; stream: number; notice: ProtocolEvent }
  | { kind: "page"; branchKey: string; page: EventPage; generation: string }
  | { kind: "head"; branchKey: string; head: number; generation: string | undefined }
  | { kind: "close"; branchKey: string; code: RefusalCode; message: string };

export type Message = CallMessage | News | { kind: "watchersChanged"; lease: string };
