/** What can be done with one agent on one branch: send, stop, answer, watch and look back. */
import type {
  InputReceipt,
  InterruptionRequest,
  RequestResponse,
  RespondResult,
  TurnInput,
} from "../protocol/inputs.js";
import type { StateAt, TurnTiming } from "../protocol/inspection.js";
import type { BranchRun, EventRange } from "../protocol/resources.js";
import type { Statement, StatementResult } from "../protocol/sql.js";
import type { Branch } from "./branch.js";
import type { Branches } from "./branches.js";
import { inspectCubby } from "./cubbies/run-sql.js";
import { offerClientTools } from "./door/client-tools.js";
import { sharedPart } from "./door/outputs.js";
import { toNewInput } from "./inputs.js";
import { Line } from "./line.js";
import type { StreamStart, Subscriber, Watcher } from "./live/feeds.js";
import { type Cursor, streamStart } from "./live/subscribe.js";
import { type LogView, type RunRecord, readRun, readRuns } from "./log/history.js";
import { type EventPage, LogReader } from "./log/reader.js";
import type { Input } from "./log/records.js";
import { readStateAt } from "./log/state-at.js";
import { type RunTrace, traceRun } from "./log/trace.js";
import { readTurnTimings } from "./log/turn-timings.js";
import { type Principal, mayReach } from "./principal.js";
import { Refusal, branchNotFound, sessionNotFound } from "./refusal.js";
import type { Services } from "./services.js";
import { MAIN_BRANCH, type Sessions } from "./sessions.js";
import { isoTime } from "./time.js";
import { requireRoomForInput } from "./turns/queued-bytes.js";

export interface BranchAddress {
  principal: Principal;
  sessionId: string;
  branchId: string;
}

export interface Address extends BranchAddress {
  agentId: string;
}

/** A method that resolves has committed what it reports. */
export class Conversations {
  /** The inputs that are not yet on disk. */
  readonly #unsaved: Line;

  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
    private readonly sessions: Sessions,
  ) {
    this.#unsaved = new Line(services.clock);
  }

  async submit(address: Address, sent: TurnInput): Promise<InputReceipt> {
    const deployment = this.services.deployments.require(address.agentId);
    const loaded = this.#loaded(address);
    this.#unsaved.requireRoom(this.#unsaved.length);
    this.services.executors.requireRoom(deployment.hash, loaded?.log.ledger.queue.length ?? 0);
    const input = toNewInput(sent, deployment, address.principal);
    const joinedAt = this.#unsaved.join();
    try {
      const branch = loaded ?? (await this.#load(address, { create: true }));
      requireRoomForInput(this.branches, branch.session.userId, input);
      const receipt = await branch.inbox.submit(input, deployment.manifest);
      this.#unsaved.noteServed(joinedAt);
      return receipt;
    } finally {
      this.#unsaved.leave();
    }
  }

  async interrupt(address: Address, request: Omit<InterruptionRequest, "type">): Promise<void> {
    const { reason = "Stopped by the user.", source = "User", eventFlowId } = request;
    const branch = await this.#open(address);
    await branch.inbox.interrupt({ reason, source, eventFlowId }, request.runtimeRunId);
  }

  async respond(address: Address, response: RequestResponse): Promise<RespondResult> {
    return (await this.#open(address)).questions.respond(response);
  }

  /** Runs the checks of `subscribe`, and creates the session if it is new. */
  async prepare(address: Address, { after }: Cursor): Promise<{ branchKey: string; head: number }> {
    // A client with a cursor has seen the session, so it must not bring a deleted one back.
    const { log } = await this.#open(address, { create: !after });
    return { branchKey: log.key, head: log.durable.sequence };
  }

  /** Returns a function that unsubscribes. */
  subscribe(address: Address, subscriber: Subscriber, cursor: Cursor): Promise<() => void> {
    const { feeds } = this.services;
    return this.watch(address, subscriber, cursor, (start) => feeds.add(subscriber, start));
  }

  /** `begin` is called before any later event is published. */
  async watch<Result>(
    address: Address,
    watcher: Watcher,
    cursor: Cursor,
    begin: (start: StreamStart) => Result,
  ): Promise<Result> {
    const branch = await this.#open(address, { create: !cursor.after });
    if ((cursor.after ?? 0) > branch.log.durable.sequence) await branch.log.flushed();
    const result = begin(streamStart(branch, cursor));
    offerClientTools(branch, watcher);
    return result;
  }

  async declareTools(address: Address, responderId: string, tools: string[]): Promise<void> {
    const branch = await this.#open(address);
    await branch.keepFor(this.services.feeds.declareTools(branch.log.key, responderId, tools));
    offerClientTools(branch);
  }

  /** A `SharedState` as JSON. It is serialised at once, because the state goes on changing. */
  async sharedState(address: Address): Promise<string> {
    const { log } = await this.#open(address);
    const { sharedDefaults } = this.services.deployments.require(address.agentId);
    const stored = log.ledger.states.get(address.agentId);
    const state = stored ? sharedPart(stored) : sharedDefaults;
    const json = JSON.stringify({ state, sequenceNumber: log.head.sequence });
    await log.flushed();
    return json;
  }

  /** Runs a statement that only reads. Cubbies are private, so only operators may be offered this. */
  async query(address: Address, alias: string, statement: Statement): Promise<StatementResult> {
    const branch = await this.#open(address);
    const { manifest } = this.services.deployments.require(address.agentId);
    return inspectCubby(branch, manifest, alias, statement);
  }

  /** It has the private keys too, so only operators may be offered this. */
  async stateAt(address: Address, sequence?: number): Promise<StateAt> {
    return readStateAt(await this.#view(await this.#open(address)), address.agentId, sequence);
  }

  /** The turns of every agent on the branch, as far as they had got before the event `before`. */
  async turns(address: Address, page: { before?: number; limit: number }): Promise<TurnTiming[]> {
    const branch = await this.#open(address);
    const { sequence } = branch.log.head;
    const view = await this.#view(branch);
    const last = Math.min(sequence, (page.before ?? Infinity) - 1);
    if (last < sequence) view.end = await view.reader.positionAfter(last, view.end);
    return readTurnTimings(view, last, page.limit);
  }

  async events(address: BranchAddress, range: EventRange): Promise<AsyncIterable<EventPage>> {
    const { principal, sessionId, branchId } = address;
    const row = await this.sessions.requireBranch(principal, sessionId, branchId);
    const { before, limit = Infinity } = range;
    let after = range.after ?? 0;
    let last = Math.min(row.head.sequence, (before ?? Infinity) - 1);
    if (before === undefined) last = Math.min(last, after + limit);
    else after = Math.max(after, last - limit);
    return (await LogReader.open(this.services.store, row)).events(after, last);
  }

  async runs(address: Address): Promise<BranchRun[]> {
    const runs = await readRuns(await this.#view(await this.#open(address)));
    return runs.filter((run) => run.agentId === address.agentId).map((run) => toRun(address, run));
  }

  async activeRun(address: Address): Promise<BranchRun | null> {
    const { log } = await this.#open(address);
    const { turn } = log.ledger;
    await log.flushed();
    if (turn?.input.agentId !== address.agentId) return null;
    return toRun(address, recordOf(turn.input, "active", turn.startedAt));
  }

  async run(address: Address, runId: string): Promise<BranchRun> {
    const branch = await this.#open(address);
    const queued = branch.log.ledger.queue.find((input) => input.runId === runId);
    const view = await this.#view(branch);
    const run = queued ? recordOf(queued, "queued", queued.time) : await readRun(view, runId);
    if (run?.agentId === address.agentId) return toRun(address, run);
    throw new Refusal("RunNotFound", `Agent "${address.agentId}" has no run "${runId}" here.`);
  }

  /** The id of the run that an input with this `inputId` was given, if there has been one. */
  async runOfInput(address: Address, inputId: string): Promise<string | undefined> {
    return (await this.#open(address)).inbox.runOf(inputId);
  }

  async trace(address: Address, runId?: string): Promise<RunTrace | undefined> {
    return traceRun((await this.#open(address)).log, address.agentId, runId);
  }

  async #view({ log }: Branch): Promise<LogView> {
    const end = log.head.position;
    await log.flushed();
    return { reader: log.reader, end };
  }

  async #open(address: Address, options = { create: false }): Promise<Branch> {
    this.services.deployments.require(address.agentId);
    return this.#loaded(address) ?? this.#load(address, options);
  }

  #loaded({ principal, sessionId, branchId }: Address): Branch | undefined {
    const branch = this.branches.loaded(sessionId, branchId);
    if (branch && !mayReach(principal, branch.session)) throw sessionNotFound(sessionId);
    return branch;
  }

  async #load(address: Address, { create }: { create: boolean }): Promise<Branch> {
    const { principal, sessionId, branchId } = address;
    let branch = await this.branches.load(sessionId, branchId);
    if (!branch && create && branchId === MAIN_BRANCH) {
      await this.sessions.createIfNew(principal, sessionId);
      branch = await this.branches.load(sessionId, branchId);
    }
    if (branch && mayReach(principal, branch.session)) return branch;
    await this.sessions.get(principal, sessionId);
    throw branchNotFound(sessionId, branchId);
  }
}

function recordOf({ runId, agentId }: Input, status: RunRecord["status"], time: number): RunRecord {
  return { runtimeRunId: runId, agentId, status, startedAt: isoTime(time) };
}

function toRun({ sessionId, branchId }: Address, run: RunRecord): BranchRun {
  return { ...run, sessionId, branchId, backgroundTasks: [] };
}
