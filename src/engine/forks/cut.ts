/** Finds where in a log a fork leaves it. */
import type { EventOf } from "../../protocol/events.js";
import type { LogView } from "../log/history.js";
import { positionOf } from "../log/ids.js";
import { hasType } from "../log/records.js";

export interface Cut {
  position: number;
  /** The log ends here, in mid-turn, so a message that is still open is unfinished. */
  isAtHead?: boolean;
}

/**
 * A user's message is cut off as it enters the transcript, before anything was done about it. An
 * agent's takes along what the turn did after it, up to the next message.
 */
export async function cutAfter(
  { reader, end }: LogView,
  messageId: string,
): Promise<Cut | undefined> {
  let position = positionOf(messageId);
  let phase: "seeking" | "started" | "streamed" = "seeking";
  for await (const page of reader.forward(position, end)) {
    for (const line of page) {
      position++;
      if (phase === "seeking") {
        if (startsMessage(line, messageId)) phase = "started";
      } else if (hasType(line, "MESSAGE_STARTED") || isTurnStart(line)) {
        return { position: position - 1 };
      } else if (hasType(line, "TEXT_MESSAGE_START")) {
        phase = "streamed";
      } else if (
        line === '["end"]' ||
        (phase === "started" && hasType(line, "MESSAGE_COMPLETED"))
      ) {
        return { position };
      }
    }
  }
  return phase === "seeking" ? undefined : { position, isAtHead: true };
}

/** Just before the turn that the message belongs to; or before the message, if it has no turn. */
export async function cutBefore(
  { reader, end }: LogView,
  messageId: string,
): Promise<Cut | undefined> {
  let position = positionOf(messageId);
  let turnStart: number | undefined;
  for await (const page of reader.forward(position, end)) {
    for (const line of page) {
      if (isTurnStart(line)) turnStart = position;
      else if (line === '["end"]' || line === '["fork"]') turnStart = undefined;
      else if (startsMessage(line, messageId)) return { position: turnStart ?? position };
      position++;
    }
  }
  return undefined;
}

function isTurnStart(line: string): boolean {
  return line.startsWith('["begin",');
}

function startsMessage(line: string, messageId: string): boolean {
  if (!hasType(line, "MESSAGE_STARTED")) return false;
  return (JSON.parse(line) as EventOf<"MESSAGE_STARTED">).messageId === messageId;
}
