import { DURATION_ADVICE, parseDuration } from "../protocol/duration.js";
import type { ScheduleCall } from "../protocol/effects.js";
import type { ScheduleTime } from "../sdk/context.js";

const SHAPES = ["in", "at", "cron", "cron,timeZone"];
/** JavaScript guesses at any other form, such as which of 01/02 is the month. */
const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ][\d:.]+(Z|[+-]\d\d:?\d\d)$/i;
/** A `Temporal.ZonedDateTime` ends so in JSON. The offset before it already fixes the time. */
const ZONE_NAME = /\[[^\]]+\]$/;
/** It would mean the server's own time zone, which is rarely the one intended. */
const TIME_WITHOUT_ZONE = /^(\d{4}-\d\d-\d\d)([T ][\d:.]+)?$/;

export function toScheduleCall(key: string, when: ScheduleTime, payload: unknown): ScheduleCall {
  const given = Object.entries(when ?? {}).filter(([, value]) => (value ?? null) !== null);
  const names = given.map(([name]) => name).sort();
  if (!SHAPES.includes(names.join())) {
    throw new TypeError("ctx.schedule takes one of { in }, { at } and { cron, timeZone }.");
  }
  const time = Object.fromEntries(given) as ScheduleTime;
  const call = { kind: "schedule", key, payload } as const;
  if ("cron" in time) return { ...call, ...time };
  if ("in" in time) {
    const isTemporal = typeof time.in === "object" && "total" in time.in;
    const ms = parseDuration(
      isTemporal ? (time.in as Temporal.Duration).total("milliseconds") : time.in,
    );
    if (ms === undefined) throw new TypeError(`ctx.schedule: "in" ${DURATION_ADVICE}.`);
    return { ...call, in: ms };
  }
  return { ...call, at: timestampOf(time.at) };
}

function timestampOf(given: Extract<ScheduleTime, { at: unknown }>["at"]): number {
  if (typeof given === "object" && "epochMilliseconds" in given) return given.epochMilliseconds;
  if (typeof given === "number" || given instanceof Date) return validTime(new Date(given));
  // A `Temporal.PlainDateTime` has no zone, and is refused as its text is.
  const text = String(given).replace(ZONE_NAME, "");
  const [, plainDay, plainTime = "T09:00"] = TIME_WITHOUT_ZONE.exec(text) ?? [];
  if (plainDay) {
    const example = `${plainDay}${plainTime}Z`;
    throw new TypeError(`ctx.schedule: "at" needs a time zone, as in "${example}" or "+02:00".`);
  }
  const day = ISO_TIME.exec(text)?.[1];
  return validTime(new Date(day && isInCalendar(day) ? text : NaN));
}

/** JavaScript takes 30 February for a day in March. */
function isInCalendar(day: string): boolean {
  return new Date(day).getUTCDate() === Number(day.slice(-2));
}

function validTime(date: Date): number {
  if (!Number.isNaN(date.getTime())) return date.getTime();
  throw new TypeError('ctx.schedule: "at" is not a valid time, such as "2030-06-01T09:00Z".');
}
