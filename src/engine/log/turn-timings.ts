/** Reads turns back out of a log, each with the calls that it made and the answers it waited for. */
import type { ProtocolEvent } from "../../protocol/events.js";
import type { EffectTiming, TurnTiming } from "../../protocol/inspection.js";
import { isEventRecord } from "../../store/store.js";
import { MAX_NAME_CHARS, MAX_TIMED_CALLS } from "../turns/effect-times.js";
import { type LogView, endingOf } from "./history.js";
import { type PrivateRecord, type Question, hasType } from "./records.js";

const EXCERPT_CHARS = 120;

/** The last `limit` turns, newest first. `sequence` is that of the view's last event. */
export async function readTurnTimings(
  { reader, end }: LogView,
  sequence: number,
  limit: number,
): Promise<TurnTiming[]> {
  const turns: TurnTiming[] = [];
  let lines: string[] = [];
  for await (const page of reader.backward(end)) {
    for (const line of page) {
      if (isEventRecord(line)) sequence--;
      if (line === '["end"]') lines = [];
      else if (line.startsWith('["begin"'))
        turns.push(...fold(lines.splice(0).reverse(), sequence));
      // A delta's text is of no use here, but it has a sequence number.
      else lines.push(hasType(line, "TEXT_DELTA") ? "{}" : line);
      if (turns.length >= limit) return turns;
    }
  }
  return turns;
}

/** `lines` follow a `begin` record, and the event numbered `sequence` comes before them. */
function fold(lines: string[], sequence: number): TurnTiming[] {
  let reading: TurnReading | undefined;
  for (const line of lines) {
    const record = JSON.parse(line) as PrivateRecord | ProtocolEvent;
    if (Array.isArray(record)) {
      reading?.addRecord(record);
      continue;
    }
    sequence++;
    if (record.type === "BRANCH_RUN_STARTED") reading ??= new TurnReading(record, sequence);
    reading?.addEvent(record, sequence);
  }
  return reading ? [reading.finish()] : [];
}

class TurnReading {
  readonly #turn: TurnTiming;
  readonly #startedAt: number;
  readonly #waits = new Map<string, EffectTiming>();
  #firstRole: string | undefined;

  constructor(
    {
      runtimeRunId,
      agentId,
      startedAt,
    }: Pick<TurnTiming, "runtimeRunId" | "agentId" | "startedAt">,
    sequence: number,
  ) {
    this.#startedAt = Date.parse(startedAt);
    this.#turn = {
      ...{ runtimeRunId, agentId, startedAt, status: "active", effects: [], omittedEffects: 0 },
      firstSequenceNumber: sequence,
      lastSequenceNumber: sequence,
    };
  }

  addRecord(record: PrivateRecord): void {
    const turn = this.#turn;
    if (record[0] === "question") {
      const { id, event, askedAt } = record[1];
      const wait = { ...describe(event), startMs: askedAt - this.#startedAt };
      this.#waits.set(id, wait);
      turn.effects.push(wait);
    } else if (record[0] === "effects") {
      for (const [kind, target, startMs, durationMs, error] of record[1]) {
        turn.effects.push({ kind, target, startMs, durationMs, error });
      }
      turn.omittedEffects += record[2];
    }
  }

  addEvent(event: ProtocolEvent, sequence: number): void {
    const turn = this.#turn;
    if (turn.completedAt) return;
    turn.lastSequenceNumber = sequence;
    switch (event.type) {
      case "MESSAGE_STARTED":
        this.#firstRole ??= event.role;
        return;
      case "CONTENT_ADDED":
        if (this.#firstRole !== "user" || event.content.$type !== "text") return;
        turn.text ??= event.content.text.slice(0, EXCERPT_CHARS);
        return;
      case "AGENT_REQUEST_RESOLVED":
        return this.#endWait(event.requestId, event.resolvedAt);
      case "AGENT_REQUEST_EXPIRED":
        return this.#endWait(event.requestId, event.expiredAt, "RequestExpiredError");
      case "AGENT_REQUEST_CANCELLED":
        return this.#endWait(event.requestId, event.cancelledAt, "RequestCancelledError");
      case "BRANCH_RUN_COMPLETED":
        if (event.runtimeRunId === turn.runtimeRunId) Object.assign(turn, endingOf(event));
        return;
    }
  }

  finish(): TurnTiming {
    const { effects } = this.#turn;
    effects.sort((one, other) => one.startMs - other.startMs);
    this.#turn.omittedEffects += effects.splice(MAX_TIMED_CALLS).length;
    return this.#turn;
  }

  #endWait(requestId: string, time: string, error?: string): void {
    const wait = this.#waits.get(requestId);
    if (!wait) return;
    wait.durationMs = Date.parse(time) - this.#startedAt - wait.startMs;
    wait.error = error;
  }
}

function describe(event: Question["event"]): Pick<EffectTiming, "kind" | "target"> {
  switch (event.type) {
    case "PERMISSION_REQUEST":
      return { kind: "permission", target: event.functionName.slice(0, MAX_NAME_CHARS) };
    case "CLIENT_TOOL_INVOKE_REQUEST":
      return { kind: "clientTool", target: event.toolName.slice(0, MAX_NAME_CHARS) };
    case "CLARIFICATION_REQUEST":
      return { kind: "clarification", target: "" };
    case "CONTINUATION_REQUEST":
      return { kind: "continuation", target: "" };
  }
}
