import type { EventPage } from "../engine/log/reader.js";
import { eventIdOf } from "../protocol/events.js";

export interface Scope {
  sessionId: string;
  branchId: string;
}

/** Adds the envelope to stored events by joining text, without parsing them. */
export function withEnvelopes(
  { first, events }: EventPage,
  { sessionId, branchId }: Scope,
): string[] {
  const scope = JSON.stringify({ sessionId, branchId }).slice(1);
  return events.map((event, index) => {
    const sequenceNumber = first + index;
    const eventId = JSON.stringify(eventIdOf(branchId, sequenceNumber));
    return `${event.slice(0, -1)},"sequenceNumber":${sequenceNumber},"eventId":${eventId},${scope}`;
  });
}
