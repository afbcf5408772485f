/** Finds where in a log a fork leaves it. */
import type { ProtocolEvent } from "../../protocol/events.js";
import type { LogView } from "../log/history.js";
import { positionOf } from "../log/ids.js";
import { hasType } from "../log/records.js";

/**
 * A message with text takes along what the turn did after it, up to the next message. The others,
 * such as a user's or one that calls tools, are cut off before anything was done about them.
 */
export async function cutAfter(
  { reader, end }: LogView,
  messageId: string,
): Promise<number | undefined> {
  let position = positionOf(messageId);
  let message: { isStreamed: boolean; callsTools: boolean } | undefined;
  for await (const page of reader.forward(position, end)) {
    for (const line of page) {
      position++;
      if (!message) {
        if (isAbout(line, "MESSAGE_STARTED", messageId))
          message = { isStreamed: false, callsTools: false };
        continue;
      }
      if (hasType(line, "MESSAGE_STARTED") || isTurnStart(line)) return position - 1;
      if (isTurnEnd(line)) return position;
      message.isStreamed ||= isAbout(line, "TEXT_MESSAGE_START", messageId);
      message.callsTools ||= isAbout(line, "TOOL_CALL_START", messageId);
      const endsAtOnce = message.callsTools || !message.isStreamed;
      if (endsAtOnce && isAbout(line, "MESSAGE_COMPLETED", messageId)) return position;
    }
  }
  return message && position;
}

/** Just before the turn that the message belongs to; or before the message, if it has no turn. */
export async function cutBefore(
  { reader, end }: LogView,
  messageId: string,
): Promise<number | undefined> {
  let position = positionOf(messageId);
  let turnStart: number | undefined;
  for await (const page of reader.forward(position, end)) {
    for (const line of page) {
      if (isTurnStart(line)) turnStart = position;
      else if (isTurnEnd(line)) turnStart = undefined;
      else if (isAbout(line, "MESSAGE_STARTED", messageId)) return turnStart ?? position;
      position++;
    }
  }
  return undefined;
}

/** Which of the messages that are open at `position` were not yet all that they would be. */
export async function findUnfinished(
  { reader, end }: LogView,
  position: number,
  openIds: Iterable<string>,
): Promise<string[]> {
  const undecided = new Set(openIds);
  const unfinished: string[] = [];
  if (undecided.size === 0) return unfinished;
  for await (const page of reader.forward(position, end)) {
    for (const line of page) {
      const isEnd = hasType(line, "MESSAGE_COMPLETED");
      if (!isEnd && !hasType(line, "TEXT_DELTA")) continue;
      const { messageId, status } = JSON.parse(line) as { messageId: string; status?: string };
      if (undecided.delete(messageId) && (!isEnd || status)) unfinished.push(messageId);
      if (undecided.size === 0) return unfinished;
    }
  }
  return [...unfinished, ...undecided];
}

function isTurnStart(line: string): boolean {
  return line.startsWith('["begin",');
}

function isTurnEnd(line: string): boolean {
  return line === '["end"]' || line === '["fork"]';
}

function isAbout(line: string, type: ProtocolEvent["type"], messageId: string): boolean {
  return hasType(line, type) && (JSON.parse(line) as { messageId: string }).messageId === messageId;
}
