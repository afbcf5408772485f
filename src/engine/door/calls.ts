/**
 * The door for effects that have a result. It answers from the journal what was answered before,
 * and lets a write through only once. Calls in flight outlive an executor, to be taken up again.
 */
import { asRepeat, checkRequest } from "../../effects/fetch.js";
import type { Call } from "../../protocol/effects.js";
import { type ErrorInfo, type Outcome, STOPPED, describeError } from "../../protocol/errors.js";
import type { Instance } from "../agents/instance.js";
import type { Branch } from "../branch.js";
import { type RecordedScope, tagOf } from "../log/journal.js";
import { isOutage } from "../refusal.js";
import { ReplayDivergedError } from "../turns/replay.js";
import type { Turn } from "../turns/turn.js";
import { Flight } from "./flight.js";
import { hasParts } from "./held-parts.js";
import { OpenResponses } from "./open-responses.js";
import { hasJournalledResult, isCostly, labelOf, perform } from "./perform.js";
import { rewindFor } from "./rewound-reads.js";
import { parseCall } from "./schemas.js";

const MAX_IN_FLIGHT = 10_000;
/** A turn's journal is held in memory, so the results in it are limited to this many output limits. */
const JOURNAL_OUTPUT_LIMITS = 2;

export class Calls {
  readonly #flights = new Map<string, Flight>();
  #responses: OpenResponses | undefined;

  constructor(private readonly branch: Branch) {}

  get responses(): OpenResponses {
    return (this.#responses ??= new OpenResponses(this.branch.services));
  }

  get isIdle(): boolean {
    return this.#flights.size === 0;
  }

  hasWorkFor({ input }: Turn): boolean {
    return this.#flightsOf(input.agentId).length > 0 || this.responses.hasOnlyCopy;
  }

  request(instance: Instance, key: string, effect: unknown): void {
    let call: Call;
    try {
      call = parseCall(hasParts(effect) ? instance.heldParts.join(effect) : effect);
      if (call.kind === "fetch") checkRequest(call, instance.deployment.manifest);
    } catch (error) {
      // The same call would be refused the same way again, so this needs no journal.
      return instance.answer(key, this.branch.services.clock.now(), failure(error));
    }

    const flight = new Flight(instance, key, call, false);
    const attempt = flight.turn?.attempt;
    if (attempt) attempt.activity++;
    const recorded = attempt?.isResumed ? flight.journal?.recorded : undefined;
    if (!recorded) return this.#start(flight);

    attempt!.replay?.sawCall(key);
    const mayStandIn = attempt!.isMuted && !attempt!.hasRewoundStart;
    const earlierKey = mayStandIn ? standIn(recorded, key, labelOf(call)) : key;
    if (call.kind === "fetch" && recorded.intents.has(earlierKey)) {
      flight.call = call = asRepeat(call, recorded.repeatKeys.get(earlierKey));
    }
    const result = recorded.results.get(earlierKey);
    flight.rewound = rewindFor(flight, recorded, result?.outcome);
    if (result && !flight.rewound) {
      this.responses.fetches.recall(key, call, result.outcome);
      return instance.answer(key, result.at, result.outcome);
    }
    const stillFlying = this.#flights.get(key);
    if (stillFlying) return void Object.assign(stillFlying, { instance, wasCut: true });
    if (this.branch.questions.isWaitingFor(key)) return;
    flight.wasCut = recorded.intents.has(earlierKey);
    this.#start(flight);
  }

  /** The agent no longer wants the result, or the rest of the body. */
  cancel(instance: Instance, key: string): void {
    this.responses.fetches.close(key);
    const flight = this.#flights.get(key);
    if (flight?.instance === instance) this.#abort(flight);
  }

  /** Gives a call of the open turn its result, waking the turn if it is parked. */
  settleInTurn(key: string, outcome: Outcome): void {
    const turn = this.branch.turn!;
    const part = turn.journal.partFor(tagOf(key));
    const at = this.branch.services.clock.now();
    if (part) turn.remember(part, ["result", key, at, outcome]);
    if (!turn.attempt) return turn.resume();
    turn.attempt.activity++;
    turn.attempt.instance.answer(key, at, outcome);
  }

  /** Fails every call of the open turn, which has heard its Stop. */
  stopAll(): void {
    const { input, attempt } = this.branch.turn!;
    const { agentId } = input;
    for (const flight of this.#flightsOf(agentId)) {
      if (tagOf(flight.key) === attempt!.tag) this.#abort(flight);
    }
    this.#responses?.closeFor(agentId);
    this.branch.questions.closeAll("The turn was stopped.", { error: STOPPED });
  }

  /** Calls that the turn did not wait for go on, if their instance does. */
  endTurn(instance: Instance | undefined): void {
    for (const flight of this.#flights.values()) {
      if (flight.call.kind === "reply.step") this.#abort(flight);
    }
    if (this.branch.turn!.record.stop) instance?.dropHeldParts();
    if (instance?.isGone !== false) this.#releaseAgent(this.branch.turn!.input.agentId);
  }

  release(instance: Instance): void {
    this.#releaseAgent(instance.agentId);
  }

  close(): void {
    for (const flight of this.#flights.values()) flight.abort();
    this.#flights.clear();
    this.#responses?.closeFor(undefined);
  }

  #flightsOf(agentId: string): Flight[] {
    return [...this.#flights.values()].filter(({ instance }) => instance.agentId === agentId);
  }

  /** Nobody is left to use a read. A write that has begun, and SQL that may be one, may finish. */
  #releaseAgent(agentId: string): void {
    for (const flight of this.#flightsOf(agentId)) {
      if (flight.isWrite || flight.call.kind === "sql") continue;
      this.#flights.delete(flight.key);
      flight.abort();
    }
    this.#responses?.closeFor(agentId);
  }

  #start(flight: Flight): void {
    const { key, turn } = flight;
    this.#flights.set(key, flight);
    flight.startedAt = this.branch.services.clock.now();
    this.branch.services.observer?.effectStarted(flight);
    if (turn?.record.stop && !isOnTheWayToStop(flight)) {
      // Until the code has heard the Stop, the call is held, so that `ctx.signal` aborts first.
      if (turn.attempt!.heardStop) this.#settle(flight, { error: STOPPED });
      return;
    }
    try {
      if (this.#flights.size > MAX_IN_FLIGHT) {
        throw new RangeError(`More than ${MAX_IN_FLIGHT} calls are in flight. Await some first.`);
      }
      const work = perform(flight.call, flight, this.responses);
      if (work instanceof Promise) {
        work.then(
          (value) => this.#settle(flight, { value }),
          (error) => this.#fail(flight, error),
        );
      } else if (work) {
        this.#settle(flight, work);
      } else {
        this.#flights.delete(key);
      }
    } catch (error) {
      this.#fail(flight, error);
    }
  }

  #fail(flight: Flight, error: unknown): void {
    // The agent could do nothing about it. The turn is replayed when the store is back.
    if (isOutage(error)) return this.branch.log.failed(error);
    if (!(error instanceof ReplayDivergedError)) return this.#settle(flight, failure(error));
    this.#flights.delete(flight.key);
    flight.instance.fail(failure(error).error);
  }

  #abort(flight: Flight): void {
    this.#settle(flight, { error: STOPPED });
    flight.abort();
  }

  #settle(flight: Flight, outcome: Outcome): void {
    const { instance, key, call } = flight;
    if (this.#flights.get(key) !== flight) return;
    this.#flights.delete(key);
    this.branch.services.observer?.effectEnded(flight, outcome.error);
    const at = this.branch.services.clock.now();
    const { turn, journal } = flight;
    turn?.timeCall(flight, at, outcome.error);
    // Without this result, which a quick turn then never has to write out.
    const earlierBytes = journal?.bytes ?? 0;
    // A later replay reads the same past again.
    const isReadAgain = flight.rewound
      ? !flight.isWrite
      : !hasJournalledResult(call) && !outcome.error;
    if (!isReadAgain) flight.remember(["result", key, at, outcome]);
    instance.answer(key, at, outcome);
    if (isCostly(call)) this.branch.log.flush();

    if (turn?.attempt) turn.attempt.activity++;
    const limit = JOURNAL_OUTPUT_LIMITS * instance.deployment.manifest.limits.outputBytes;
    if (earlierBytes > limit) instance.fail(journalTooLarge(limit));
    if (instance.isGone) this.branch.advance();
  }
}

/**
 * A start is replayed on later state than it first ran on, so a write's arguments may differ.
 * It is then taken for the recorded write of the same name, rather than be made twice.
 */
function standIn(recorded: RecordedScope, key: string, label: string): string {
  if (recorded.intents.has(key) || recorded.results.has(key)) return key;
  for (const [earlierKey, earlierLabel] of recorded.intents) {
    if (earlierLabel === label) return earlierKey;
  }
  return key;
}

/**
 * Whether a replay needs this call's result to get as far as its Stop. That is content which it had
 * before, or a call that is new while it is behind the log, where a new write fails the turn.
 */
function isOnTheWayToStop({ call, wasCut, mayWrite, turn, rewound }: Flight): boolean {
  if (rewound) return true;
  if (wasCut) return !hasJournalledResult(call);
  return turn!.attempt!.isMuted || !mayWrite;
}

function failure(error: unknown): { error: ErrorInfo } {
  const { name, message } = describeError(error);
  return { error: { name: name === "Refusal" ? "Error" : name, message } };
}

function journalTooLarge(limit: number): ErrorInfo {
  return {
    name: "OutputLimitError",
    message:
      `The results of this turn's calls came to more than ${limit} bytes. ` +
      "Split the work among turns, or raise limits.outputBytes.",
  };
}
