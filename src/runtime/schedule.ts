import { DURATION_ADVICE, parseDuration } from "../protocol/duration.js";
import type { ScheduleCall } from "../protocol/effects.js";
import type { ScheduleTime } from "../sdk/context.js";

const SHAPES = ["in", "at", "cron", "cron,timeZone"];
/** JavaScript guesses at any other form, such as which of 01/02 is the month. */
const ISO_TIME = /^\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-]\d\d:?\d\d))?$/i;
/** It would mean the server's own time zone, which is rarely the one intended. */
const TIME_WITHOUT_ZONE = /^\d{4}-\d\d-\d\d[T ][\d:.]+$/;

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
    const ms = parseDuration(time.in);
    if (ms === undefined) throw new TypeError(`ctx.schedule: "in" ${DURATION_ADVICE}.`);
    return { ...call, in: ms };
  }
  if (typeof time.at === "string" && TIME_WITHOUT_ZONE.test(time.at)) {
    throw new TypeError(`ctx.schedule: "at" needs a time zone, as in "${time.at}Z" or "+02:00".`);
  }
  const at = new Date(time.at).getTime();
  if (Number.isNaN(at) || (typeof time.at === "string" && !ISO_TIME.test(time.at))) {
    throw new TypeError('ctx.schedule: "at" is not a valid time, such as "2030-06-01T09:00Z".');
  }
  return { ...call, at };
}
