/**
 * The door for effects that have a result. It answers from the journal what was answered before,
 * and lets a write through only once. Calls in flight outlive an executor, to be taken up again.
 */
import {
  checkRequest,
  describeRequest,
  isSafeToResend,
  isWrite,
  outcomeUnknown,
} from "../../effects/fetch.js";
import type { Call } from "../../protocol/effects.js";
import { type Outcome, STOPPED, describeError, namedError } from "../../protocol/errors.js";
import type { Instance } from "../agents/instance.js";
import type { Branch } from "../branch.js";
import { readMessages } from "../log/history.js";
import { type RecordedScope, type ScopeJournal, tagOf } from "../log/journal.js";
import type { Turn } from "../turns/turn.js";
import { Fetches } from "./fetches.js";
import { parseCall } from "./schemas.js";

const MAX_IN_FLIGHT = 1000;
/** A turn's journal is held in memory, so the results in it are limited to this many output limits. */
const JOURNAL_OUTPUT_LIMITS = 2;

interface Flight {
  instance: Instance;
  controller: AbortController;
  isWrite: boolean;
}

export class Calls {
  readonly #flights = new Map<string, Flight>();
  readonly #fetches: Fetches;

  constructor(private readonly branch: Branch) {
    this.#fetches = new Fetches(branch.services);
  }

  get isIdle(): boolean {
    return this.#flights.size === 0;
  }

  hasWorkFor({ input }: Turn): boolean {
    return [...this.#flights.values()].some(({ instance }) => instance.agentId === input.agentId);
  }

  /** Throws if the call shows that a replay has diverged. */
  request(instance: Instance, key: string, effect: unknown): void {
    let call: Call;
    try {
      call = parseCall(effect);
      if (call.kind === "fetch") checkRequest(call, instance.deployment.manifest);
    } catch (error) {
      // The same call would be refused the same way again, so this needs no journal.
      return instance.answer(key, this.branch.services.clock.now(), failure(error));
    }

    const turn = this.#turnOf(instance);
    const attempt = turn?.attempt;
    const recorded = this.#journalOf(instance, key)?.recorded;
    const label = labelOfWrite(call);
    if (attempt) attempt.activity++;
    attempt?.replay?.sawCall(key);

    const earlierKey = attempt?.isMuted && label && recorded ? standIn(recorded, key, label) : key;
    const result = recorded?.results.get(earlierKey);
    if (result) {
      this.#fetches.recall(key, call, result.outcome);
      return instance.answer(key, result.at, result.outcome);
    }
    const flight = this.#flights.get(key);
    if (flight) return void (flight.instance = instance);
    if (this.branch.questions.isWaitingFor(key)) return;

    const wasCut = recorded?.intents.has(earlierKey) ?? false;
    if (label && !wasCut) attempt?.replay?.requireCaughtUp(label.replace(/^\w+/, presentTense));
    this.#start(instance, key, call, { label: wasCut ? undefined : label, wasCut });
  }

  /** The agent no longer wants the result, or the rest of the body. */
  cancel(instance: Instance, key: string): void {
    this.#fetches.close(key);
    if (this.#flights.get(key)?.instance === instance) this.#abort(key);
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
    const { agentId } = this.branch.turn!.input;
    for (const [key, { instance }] of this.#flights) {
      if (instance.agentId === agentId) this.#abort(key);
    }
    this.#fetches.closeFor(agentId);
    this.branch.questions.closeAll("The turn was stopped.", { error: STOPPED });
  }

  /** Calls that the turn did not wait for go on, if their instance does. */
  endTurn(instance: Instance | undefined): void {
    if (instance?.isGone !== false) this.#releaseAgent(this.branch.turn!.input.agentId);
  }

  release(instance: Instance): void {
    this.#releaseAgent(instance.agentId);
  }

  close(): void {
    for (const { controller } of this.#flights.values()) controller.abort();
    this.#flights.clear();
    this.#fetches.closeFor(undefined);
  }

  /** Nobody is left to use a read. A write that has begun is left to finish. */
  #releaseAgent(agentId: string): void {
    for (const [key, flight] of this.#flights) {
      if (flight.instance.agentId !== agentId || flight.isWrite) continue;
      this.#flights.delete(key);
      flight.controller.abort();
    }
    this.#fetches.closeFor(agentId);
  }

  #start(
    instance: Instance,
    key: string,
    call: Call,
    { label, wasCut }: { label: string | undefined; wasCut: boolean },
  ): void {
    const flight = { instance, controller: new AbortController(), isWrite: false };
    this.#flights.set(key, flight);
    const turn = this.#turnOf(instance);
    if (turn?.record.stop) {
      // Until the code has heard the Stop, the call is held, so that `ctx.signal` aborts first.
      if (turn.attempt!.heardStop) this.#settle(key, flight, { error: STOPPED });
      return;
    }

    const perform = (): Promise<unknown> | Outcome | undefined => {
      if (this.#flights.size > MAX_IN_FLIGHT) {
        throw new RangeError(`More than ${MAX_IN_FLIGHT} calls are in flight. Await some first.`);
      }
      if (call.kind === "fetch" && wasCut && !isSafeToResend(call)) {
        throw outcomeUnknown(call, "the server stopped before the response came");
      }
      const intend = (): void => {
        const part = this.#journalOf(instance, key);
        if (label && part) this.#remember(instance, part, ["intent", key, label]);
      };
      return this.#perform(flight, key, call, intend);
    };
    try {
      const work = perform();
      if (!(work instanceof Promise)) {
        if (work) this.#settle(key, flight, work);
        else this.#flights.delete(key);
        return;
      }
      void work
        .then((value) => ({ value }), failure)
        .then((outcome) => this.#settle(key, flight, outcome));
    } catch (error) {
      this.#settle(key, flight, failure(error));
    }
  }

  /** Returns the work in flight, the outcome if it is known at once, or nothing if it waits. */
  #perform(
    flight: Flight,
    key: string,
    call: Call,
    intend: () => void,
  ): Promise<unknown> | Outcome | undefined {
    const { log, services, questions, reviews } = this.branch;
    const { instance, controller } = flight;
    switch (call.kind) {
      case "history": {
        const view = { store: services.store, key: log.key, end: log.head.position };
        return log.flushed().then(() => readMessages(view, call));
      }
      case "fetch":
        flight.isWrite = isWrite(call);
        intend();
        // Even a read tells the outside what the turn has done, so it waits for the commit too.
        return log.flushed().then(() => this.#fetches.open(instance, key, call, controller.signal));
      case "fetch.read":
        return this.#fetches.read(instance, call.response, controller.signal);
      case "review": {
        const value = reviews.open(instance.agentId, call);
        intend();
        return { value };
      }
      default: {
        if (!this.#turnOf(instance)) {
          throw namedError("InvalidStateError", "A question can be asked only during a turn.");
        }
        const outcome = questions.ask(key, call);
        intend();
        return outcome;
      }
    }
  }

  #abort(key: string): void {
    const flight = this.#flights.get(key)!;
    this.#settle(key, flight, { error: STOPPED });
    flight.controller.abort();
  }

  #settle(key: string, flight: Flight, outcome: Outcome): void {
    if (this.#flights.get(key) !== flight) return;
    this.#flights.delete(key);
    const { instance } = flight;
    const at = this.branch.services.clock.now();
    const part = this.#journalOf(instance, key);
    if (part) this.#remember(instance, part, ["result", key, at, outcome]);
    instance.answer(key, at, outcome);
    if (flight.isWrite) this.branch.log.flush();

    const attempt = this.#turnOf(instance)?.attempt;
    if (attempt) attempt.activity++;
    const limit = JOURNAL_OUTPUT_LIMITS * instance.deployment.manifest.limits.outputBytes;
    if (part && part.bytes > limit) instance.fail(journalTooLarge(limit));
    if (instance.isGone) this.branch.advance();
  }

  #remember(instance: Instance, part: ScopeJournal, entry: Parameters<Turn["remember"]>[1]): void {
    const { turn } = this.branch;
    if (turn?.input.agentId === instance.agentId) turn.remember(part, entry);
    else part.add(entry);
  }

  /** The turn that this instance is running. */
  #turnOf(instance: Instance): Turn | undefined {
    const { turn } = this.branch;
    return turn?.attempt?.instance === instance ? turn : undefined;
  }

  /** Calls from hooks, and those left over from earlier turns, have no journal. */
  #journalOf(instance: Instance, key: string): ScopeJournal | undefined {
    const tag = tagOf(key);
    if (tag === instance.startJournal?.tag) return instance.startJournal;
    const part = this.branch.turn?.journal.turn;
    return tag === part?.tag ? part : undefined;
  }
}

/** What a call does to the world, to name it by if a replay disagrees. Reads have none. */
function labelOfWrite(call: Call): string | undefined {
  switch (call.kind) {
    case "fetch":
      return isWrite(call) ? `requested ${describeRequest(call)}` : undefined;
    case "history":
    case "fetch.read":
      return undefined;
    case "clarification":
      return `asked "${call.question.slice(0, 120)}"`;
    case "continuation":
      return "asked to continue";
    case "clientTool":
      return `called the client tool ${call.name}`;
    default:
      return `asked for ${call.kind} of ${call.name}`;
  }
}

function presentTense(verb: string): string {
  return verb.replace(/ed$/, "s");
}

/**
 * A start is replayed on later state than it first ran on, so a write's arguments may differ.
 * It is then taken for the recorded write of the same name, rather than be made twice.
 */
function standIn(recorded: RecordedScope, key: string, label: string): string {
  if (recorded.intents.has(key)) return key;
  for (const [earlierKey, earlierLabel] of recorded.intents) {
    if (earlierLabel === label) return earlierKey;
  }
  return key;
}

function failure(error: unknown): Outcome {
  const { name, message } = describeError(error);
  return { error: { name, message } };
}

function journalTooLarge(limit: number): { name: string; message: string } {
  return {
    name: "OutputLimitError",
    message:
      `The results of this turn's calls came to more than ${limit} bytes. ` +
      "Split the work among turns, or raise limits.outputBytes.",
  };
}
