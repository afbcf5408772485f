/**
 * The open turn of a branch, from its first record to its last, across any number of attempts.
 * With no attempt it is parked, or is about to resume.
 */
import { namesOfEvent } from "../../protocol/contract.js";
import { type ErrorInfo } from "../../protocol/errors.js";
import type { JsonObject } from "../../protocol/json.js";
import type { Spending } from "../../protocol/usage.js";
import type { Deployment } from "../agents/deployments.js";
import type { Death, Quarantine } from "../agents/executor-pool.js";
import { Instance, errorText } from "../agents/instance.js";
import type { Branch } from "../branch.js";
import type { Flight } from "../door/flight.js";
import { Journal, type JournalEntry, type ScopeJournal, TURN_TAG } from "../log/journal.js";
import type { OpenTurn } from "../log/ledger.js";
import type { Input, StopRequest } from "../log/records.js";
import { Attempt } from "./attempt.js";
import { EffectTimes } from "./effect-times.js";
import { readPast, readWaking } from "./past.js";

/** A turn that has been quiet this long is asked whether it only waits. */
const QUIET_MS = 1000;
const HURRIED_QUIET_MS = 20;
/** A timer due sooner than this is not worth a replay. */
const SHORT_TIMER_MS = 30_000;
/** How long stopped code may take to unwind before its instance is discarded. */
export const STOP_GRACE_MS = 250;
/** The same, when the code has not yet heard the Stop, or must be replayed first. */
const STOP_LIMIT_MS = 15_000;
const MAX_SOLO_DEATHS = 3;

export const AGENT_REMOVED: StopRequest = { reason: "The agent was deleted.", source: "System" };

export class Turn {
  readonly record: OpenTurn;
  readonly journal: Journal;
  /** What its model calls have used or reserved. */
  readonly spending: Spending;
  attempt: Attempt | undefined;

  #deployment: Deployment | undefined;
  #effectTimes: EffectTimes | undefined;
  #isResuming = false;
  #needsFirstStart = false;
  #quietMs = QUIET_MS;
  #quietCheckAt = Infinity;
  #activityAtCheck = 0;
  #stopDeadline = Infinity;

  /** Takes up the turn that is open in the branch's ledger. */
  constructor(
    readonly branch: Branch,
    storedJournal?: string[],
  ) {
    this.record = branch.log.ledger.turn!;
    const { inputTokens = 0, outputTokens = 0, cost = 0 } = this.record.usage ?? {};
    this.spending = { tokens: inputTokens + outputTokens, cost };
    const tag = TURN_TAG + this.input.runId.slice(this.input.runId.indexOf("-") + 1);
    this.journal = branch.log.journal = new Journal(tag, storedJournal);
    branch.services.observer?.turnStarted(this);
  }

  get input(): Input {
    return this.record.input;
  }

  get isParked(): boolean {
    return this.record.parking !== undefined;
  }

  /** Whether its instance woke for this turn, rather than for an earlier one. */
  get #hasOwnStart(): boolean {
    return this.journal.start?.recorded?.event.id.startsWith(`${this.input.runId}-`) ?? false;
  }

  /** Whether a replay runs an earlier turn's start as if it had woken for this one. */
  get rewindsStart(): boolean {
    return !this.#hasOwnStart && !this.#needsFirstStart;
  }

  get configAtStart(): JsonObject | undefined {
    const { start, turn } = this.journal;
    return ((this.rewindsStart ? turn : start)?.recorded ?? start?.recorded)?.event.config;
  }

  get deadline(): number {
    return Math.min(this.#quietCheckAt, this.#stopDeadline);
  }

  run(deployment: Deployment): void {
    const { branch } = this;
    const { agentId } = this.input;
    this.#deployment = deployment;
    const { problem } = branch.configFor(deployment);
    if (problem) return this.finish({ name: "ConfigError", message: problem });
    const awake = branch.instances.get(agentId);
    if (awake) return this.#attemptOn(awake).handle();
    const state = branch.log.ledger.states.get(agentId);
    this.#attemptOn(new Instance(branch, deployment, { state })).wake();
  }

  /** Runs it again on a new instance, unless it is already running. */
  resume(quarantine?: Quarantine): void {
    if (this.attempt || this.#isResuming) return;
    if (this.isParked) this.branch.log.append(["park", null]);
    this.#isResuming = true;
    const where = quarantine ?? (this.record.deaths > 0 ? Symbol("quarantine") : undefined);
    this.#replay(where).catch((error: unknown) => {
      if (!this.#isCurrent) return;
      this.branch.log.failed(error);
    });
  }

  listensFor(input: Pick<Input, "agentId" | "type" | "caller">): boolean {
    if (input.agentId !== this.input.agentId || this.record.stop) return false;
    const listens =
      this.attempt?.listens ??
      this.record.parking?.listens ??
      this.journal.turn.recorded?.listens ??
      [];
    return namesOfEvent(input).some((name) => listens.includes(name));
  }

  /** A queued input is one that it listens for. */
  hear(): void {
    if (this.attempt) this.attempt.offerQueue();
    else this.resume();
  }

  join(input: Input): void {
    const { log, transcript } = this.branch;
    log.append(["dequeue", input.runId]);
    log.append({ type: "INPUT_JOINED", runtimeRunId: input.runId, joinedRunId: this.input.runId });
    transcript.addUserMessages(input);
    log.flush();
  }

  stop(request: StopRequest): void {
    if (this.record.stop) return;
    this.branch.log.append(["stop", request]);
    if (!this.attempt) return this.resume();
    this.attempt.offerStop();
    this.#endStopBy(STOP_LIMIT_MS);
  }

  onStopHeard(): void {
    this.branch.calls.stopAll();
    this.#endStopBy(STOP_GRACE_MS);
  }

  remember(scope: ScopeJournal, entry: JournalEntry): void {
    scope.add(entry);
    this.branch.log.touch();
  }

  timeCall(flight: Flight, endedAt: number, error: ErrorInfo | undefined): void {
    // A call left over from an earlier turn is no part of this one.
    if (flight.startedAt < this.record.startedAt) return;
    (this.#effectTimes ??= new EffectTimes(this.record.startedAt)).add(flight, endedAt, error);
  }

  onDeadline(now: number): void {
    const { attempt, branch } = this;
    if (this.#stopDeadline <= now) {
      attempt?.instance.drop();
      return this.finish();
    }
    if (!attempt || this.#quietCheckAt > now) return;
    const isQuiet = attempt.activity === this.#activityAtCheck && !branch.calls.hasWorkFor(this);
    this.#activityAtCheck = attempt.activity;
    this.#quietCheckAt = now + this.#quietMs;
    if (!isQuiet || this.record.stop) return;
    const waiting = [...branch.log.ledger.questions.values()].map(({ callKey }) => callKey);
    attempt.instance.park(waiting, now + SHORT_TIMER_MS);
  }

  /** Makes it park as soon as it only waits, because the server is stopping. */
  hurry(): void {
    this.#quietMs = HURRIED_QUIET_MS;
    if (this.attempt) this.#quietCheckAt = this.branch.services.clock.now();
  }

  onParked(wakeAt: number | null): void {
    const attempt = this.attempt!;
    const { instance } = attempt;
    attempt.replay?.requireCaughtUp("waits");
    this.#endAttempt();
    instance.drop();
    this.branch.calls.release(instance);
    // Something was sent while the executor was letting go.
    if (attempt.activity !== this.#activityAtCheck) return this.resume();
    this.#logEffectTimes();
    this.branch.log.append(["park", { wakeAt, listens: instance.listens }]);
    this.branch.log.flush();
    this.branch.advance();
  }

  onInstanceLost(error: ErrorInfo, death: Death | undefined): void {
    if (!death || this.record.stop) return this.finish(error);
    if (death.wasAlone) this.branch.log.append(["death"]);
    if (this.record.deaths >= MAX_SOLO_DEATHS) return this.finish(error, { outOfTries: true });
    this.retry(death.quarantine);
  }

  retry(quarantine?: Quarantine): void {
    this.#endAttempt();
    this.resume(quarantine);
  }

  /** The agent's fields do not follow the branch, so its start must get what it first got. */
  retryWithFirstStart(): void {
    this.#needsFirstStart = true;
    this.retry();
  }

  finish(thrown?: ErrorInfo, { outOfTries = false } = {}): void {
    const { branch, record } = this;
    const { log, services } = branch;
    const instance = this.attempt?.instance;
    const now = services.clock.now();
    const wasOvertaken = thrown?.name === "RequestCancelledError";
    const stop =
      record.stop ?? (wasOvertaken ? { reason: thrown.message, source: "User" } : undefined);
    if (thrown && !stop) {
      const where = { sessionId: branch.session.id, branchId: branch.id };
      const text = `The turn failed: ${errorText(thrown)}`;
      services.report({ level: "error", text, ...where, bundle: this.#deployment?.bundle });
    }

    branch.questions.closeAll("The turn ended.");
    branch.calls.endTurn(instance);
    this.#logEffectTimes();
    branch.transcript.endRun(record, now, { stop, error: thrown });
    services.observer?.turnEnded(this, stop ? "stopped" : thrown ? "failed" : "completed");
    log.append(["end"]);
    log.journal = undefined;
    log.lastActivity = now;
    log.snapshotIfDue();
    log.flush();

    this.#endAttempt();
    branch.turn = undefined;
    if (instance) {
      instance.driver = undefined;
      instance.lastUsedAt = now;
    }
    if (outOfTries) this.#tellOfFailure();
    branch.advance();
  }

  get #isCurrent(): boolean {
    return this.branch.turn === this;
  }

  async #replay(quarantine: Quarantine | undefined): Promise<void> {
    const { branch, journal, input } = this;
    const { log, services } = branch;
    const deployment = (this.#deployment ??= await services.deployments.byHash(this.record.bundle));
    if (services.deployments.removed.has(input.agentId) && this.#isCurrent) {
      if (!this.record.stop) log.append(["stop", AGENT_REMOVED]);
      return this.finish();
    }
    // A start counts only if it was made for this turn. An earlier one ended in a lost instance.
    const ownStart = this.#hasOwnStart ? journal.start!.recorded : undefined;
    const cut = journal.turn.recorded ?? ownStart;
    const past = cut && (await readPast(log, input.agentId, cut.position));
    const waking =
      ownStart && past && (await readWaking(log, input.agentId, ownStart.position, past));
    if (!this.#isCurrent) return;

    this.#isResuming = false;
    const state = past ? past.state : log.ledger.states.get(input.agentId);
    const instance = new Instance(branch, deployment, {
      state: waking ? waking.state : state,
      stateAfterStart: waking && state,
      resuming: journal.turn.recorded !== undefined,
      quarantine,
      config: past && this.configAtStart,
    });
    this.#attemptOn(instance).wake(past);
    if (this.record.stop) this.#endStopBy(STOP_LIMIT_MS);
    branch.setAlarm();
  }

  #attemptOn(instance: Instance): Attempt {
    this.#activityAtCheck = 0;
    this.#quietCheckAt = this.branch.services.clock.now() + this.#quietMs;
    return (this.attempt = new Attempt(this, instance));
  }

  /** Also as it parks, since the branch may then leave memory. */
  #logEffectTimes(): void {
    if (this.#effectTimes) this.branch.log.append(this.#effectTimes.toRecord());
    this.#effectTimes = undefined;
  }

  #endAttempt(): void {
    this.attempt = undefined;
    this.#quietCheckAt = Infinity;
  }

  #endStopBy(ms: number): void {
    this.#stopDeadline = Math.min(this.#stopDeadline, this.branch.services.clock.now() + ms);
    this.branch.setAlarm();
  }

  /** The instance died with its executor, so a new one is made just to hear why it closes. */
  #tellOfFailure(): void {
    const state = this.branch.log.ledger.states.get(this.input.agentId);
    const quarantine = Symbol("quarantine");
    new Instance(this.branch, this.#deployment!, { state, quarantine }).closeReason = "failed";
  }
}
