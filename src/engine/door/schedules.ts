/** Inputs that an agent has asked to be sent later. They are in the log, so they wake a sleeper. */
import { Cron } from "croner";
import type { ScheduleCall } from "../../protocol/effects.js";
import type { Branch } from "../branch.js";
import { scheduleName } from "../log/ledger.js";
import type { Input, Schedule } from "../log/records.js";
import { SYSTEM } from "../principal.js";
import { isoTime } from "../time.js";

export const SCHEDULE_INPUT = "schedule";
const MAX_SCHEDULES = 1000;
const MAX_PAYLOAD_BYTES = 64 * 1024;

export class Schedules {
  constructor(private readonly branch: Branch) {}

  set(agentId: string, call: ScheduleCall): { at: string } {
    const { log, services } = this.branch;
    const { key, cron, timeZone, payload = null } = call;
    const { schedules } = log.ledger;
    if (schedules.size >= MAX_SCHEDULES && !schedules.has(scheduleName(agentId, key))) {
      throw new RangeError(`A branch may have ${MAX_SCHEDULES} schedules. Unschedule some first.`);
    }
    if (JSON.stringify(payload).length > MAX_PAYLOAD_BYTES) {
      throw new RangeError(`A schedule's payload may be ${MAX_PAYLOAD_BYTES} bytes at most.`);
    }
    // Croner would take it for a single time.
    if (cron?.includes(":")) throw new TypeError(`ctx.schedule: give "${cron}" as { at }.`);
    const now = services.clock.now();
    const at =
      cron === undefined ? Math.ceil(call.at ?? now + (call.in ?? 0)) : nextTick(call, now);
    if (at === undefined) throw new RangeError(`The cron pattern "${cron}" never comes due.`);
    const result = { at: isoTime(at) };

    this.#dropTick(agentId, key);
    // A time in the past is due now. The store reads 0 as work in hand, and has no earlier time.
    log.append(["schedule", { agentId, key, at: Math.max(at, now), cron, timeZone, payload }]);
    this.branch.setAlarm();
    return result;
  }

  remove(agentId: string, key: string): boolean {
    const { log } = this.branch;
    const hadTick = this.#dropTick(agentId, key);
    if (!log.ledger.schedules.has(scheduleName(agentId, key))) return hadTick;
    log.append(["unschedule", agentId, key]);
    return true;
  }

  fireDue(now: number): void {
    const { log, inbox } = this.branch;
    const due = [...log.ledger.schedules.values()].filter(({ at }) => at <= now);
    for (const schedule of due.sort((a, b) => a.at - b.at)) {
      const { agentId, key, payload } = schedule;
      // Counted from now, so that the ticks missed while the server was down merge into this one.
      const at = schedule.cron === undefined ? undefined : nextTick(schedule, now);
      log.append(
        at === undefined ? ["unschedule", agentId, key] : ["schedule", { ...schedule, at }],
      );
      if (this.#queuedTick(agentId, key)) continue;
      inbox.enqueue({
        agentId,
        type: SCHEDULE_INPUT,
        payload: { key, payload },
        caller: SYSTEM.caller,
      });
    }
  }

  #queuedTick(agentId: string, key: string): Input | undefined {
    return this.branch.log.ledger.queue.find(
      (input) =>
        input.type === SCHEDULE_INPUT &&
        input.caller.kind === "system" &&
        input.agentId === agentId &&
        (input.payload as { key: string }).key === key,
    );
  }

  /** A tick that waits behind the turn which replaces its schedule must not arrive after all. */
  #dropTick(agentId: string, key: string): boolean {
    const tick = this.#queuedTick(agentId, key);
    if (tick) this.branch.log.append(["dequeue", tick.runId]);
    return tick !== undefined;
  }
}

function nextTick(
  { cron, timeZone = "UTC" }: Pick<Schedule, "cron" | "timeZone">,
  after: number,
): number | undefined {
  try {
    // So that a list of times, like a single one, is neither skipped nor repeated as clocks change.
    const options = { timezone: timeZone, fixedTimeRule: "no-wildcard" } as const;
    return new Cron(cron!, options).nextRun(new Date(after))?.getTime();
  } catch (error) {
    const reason = isTimeZone(timeZone)
      ? (error as Error).message
      : 'A time zone is an IANA name, such as "Europe/Berlin".';
    throw new TypeError(`ctx.schedule: "${cron}" in ${timeZone} is not valid. ${reason}`, {
      cause: error,
    });
  }
}

function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return true;
  } catch {
    return false;
  }
}
