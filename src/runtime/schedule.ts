import { DURATION_ADVICE, parseDuration } from "../protocol/duration.js";
import type { ScheduleCall } from "../protocol/effects.js";
import { isRecord } from "../protocol/json.js";
import type { ScheduleTime } from "../sdk/context.js";

export function toScheduleCall(key: string, when: ScheduleTime, payload: unknown): ScheduleCall {
  const kinds = isRecord(when) ? ["in", "at", "cron"].filter((kind) => kind in when) : [];
  const unknown = Object.keys(when ?? {}).filter(
    (name) => name !== kinds[0] && name !== "timeZone",
  );
  if (kinds.length !== 1 || unknown.length > 0) {
    throw new TypeError("ctx.schedule takes one of { in }, { at } and { cron, timeZone }.");
  }
  const call = { kind: "schedule", key, payload } as const;
  if ("cron" in when) return { ...call, cron: when.cron, timeZone: when.timeZone };
  if ("in" in when) {
    const ms = parseDuration(when.in);
    if (ms === undefined) throw new TypeError(`ctx.schedule: "in" ${DURATION_ADVICE}.`);
    return { ...call, in: ms };
  }
  const at = new Date(when.at).getTime();
  if (Number.isNaN(at)) throw new TypeError('ctx.schedule: "at" is not a valid time.');
  return { ...call, at };
}
