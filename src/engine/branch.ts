/**
 * A branch while it is in memory: its log, its awake instances, and the one thing it is doing,
 * which is a turn, an instance's hooks between turns, or nothing.
 */
import { Alarm } from "../protocol/clock.js";
import type { CloseReason } from "../protocol/contract.js";
import type { BranchDetails, Claim, SessionRow } from "../store/store.js";
import type { Deployment } from "./agents/deployments.js";
import type { Instance } from "./agents/instance.js";
import type { Layer, ResolvedConfig } from "./config/layers.js";
import type { BranchCubby } from "./cubbies/branch-cubby.js";
import type { CallQueue } from "./cubbies/call-queue.js";
import { Calls } from "./door/calls.js";
import { offerClientTools } from "./door/client-tools.js";
import { Files } from "./door/files.js";
import { Questions } from "./door/questions.js";
import { Reviews } from "./door/reviews.js";
import { Schedules } from "./door/schedules.js";
import { beginFork } from "./forks/inherit.js";
import { BranchLog } from "./log/branch-log.js";
import type { LedgerReading, LogReader } from "./log/reader.js";
import type { Input } from "./log/records.js";
import { Recollection } from "./models/recollection.js";
import type { Refusal } from "./refusal.js";
import { Workspaces } from "./sandboxes/workspaces.js";
import type { Services } from "./services.js";
import { Inbox, SUPERSEDED } from "./turns/inbox.js";
import { Interlude } from "./turns/interlude.js";
import { Transcript } from "./turns/transcript.js";
import { AGENT_REMOVED, Turn } from "./turns/turn.js";

/** A branch with nothing awake stays in memory this long after its last use. */
const UNLOAD_AFTER_MS = 1000;

/** What the loaded branches of one session share. */
export interface LoadedSession {
  row: SessionRow;
  /** Standing answers to permission requests. */
  grants: Map<string, boolean>;
  /** The session's layer of each agent's config. */
  config: Map<string, Layer>;
}

export interface BranchOwner {
  /** Nothing in memory is needed until its next deadline or the next request. */
  onIdle(branch: Branch): void;
  onBroken(branch: Branch, cause: unknown): void;
}

export class Branch {
  readonly id: string;
  readonly log: BranchLog;
  readonly transcript: Transcript;
  readonly inbox = new Inbox(this);
  readonly questions = new Questions(this);
  readonly reviews = new Reviews(this);
  readonly files = new Files(this);
  readonly schedules = new Schedules(this);
  readonly cubbies = new Map<string, BranchCubby>();
  readonly sharedCalls = new Map<string, CallQueue>();
  readonly calls: Calls;
  readonly instances = new Map<string, Instance>();
  turn: Turn | undefined;
  lastUsedAt = 0;
  /** The run of the input that this fork was made with, if it has just been made. */
  firstRunId: string | undefined;

  readonly #alarm: Alarm;
  #interlude: Interlude | undefined;
  #ending: { reason: CloseReason; onQuiet: () => void } | undefined;
  #quiet: Promise<void> | undefined;
  /** Set if this is a fork that has yet to write its first records. */
  readonly #newFork: BranchDetails | undefined;
  // Made at first use, as most branches need neither.
  #recollection: Recollection | undefined;
  #workspaces: Workspaces | undefined;
  #readers = 0;
  #isAdvancing = false;
  #isClosed = false;

  constructor(
    readonly services: Services,
    private readonly loadedSession: LoadedSession,
    { claim, reader, reading }: { claim: Claim; reader: LogReader; reading: LedgerReading },
    private readonly owner: BranchOwner,
  ) {
    this.id = claim.branch.id;
    this.log = new BranchLog(services, claim, reader, reading, {
      onCommitted: (page) => services.feeds.publish(this.log.key, page, services.generation),
      onBroken: (cause) => owner.onBroken(this, cause),
    });
    this.transcript = new Transcript(this.log, services.clock, this.session.id);
    this.calls = new Calls(this);
    this.#alarm = new Alarm(services.clock, () => this.#onAlarm());
    const { details, head } = claim.branch;
    if (details.fork?.at.position === head.position) this.#newFork = details;
    else if (reading.ledger.turn) this.turn = new Turn(this, claim.journal);
  }

  get session(): SessionRow {
    return this.loadedSession.row;
  }

  get grants(): Map<string, boolean> {
    return this.loadedSession.grants;
  }

  get recollection(): Recollection {
    return (this.#recollection ??= new Recollection(this.log));
  }

  get workspaces(): Workspaces {
    return (this.#workspaces ??= new Workspaces(this));
  }

  configFor({ manifest }: Deployment): ResolvedConfig {
    return this.services.config.resolve(manifest, this.loadedSession.config.get(manifest.id));
  }

  agentRemoved(agentId: string): void {
    const instance = this.instances.get(agentId);
    if (instance) instance.closeReason = "revoked";
    if (this.turn?.input.agentId === agentId) this.turn.stop(AGENT_REMOVED);
    this.#dropSchedules(agentId);
    this.advance();
  }

  configChanged(): void {
    this.turn?.attempt?.offerConfig();
    this.advance();
  }

  /** Keeps the branch in memory for a reader from outside, which has no instance to do so. */
  keepFor<Result>(reading: Promise<Result>): Promise<Result> {
    this.#readers++;
    return reading.finally(() => this.#readers--);
  }

  /** Takes up whatever the log says was going on. */
  recover(): void {
    const { log, turn, services } = this;
    this.lastUsedAt = services.clock.now();
    services.feeds.advanceTo(log.key, log.durable.sequence, log.durableGeneration);
    if (this.#newFork) beginFork(this, this.#newFork);
    else if (!turn) this.transcript.closeOpenMessages("failed");
    else if (!turn.isParked) turn.resume();
    offerClientTools(this);
    this.#onAlarm();
  }

  /** Starts the next thing, if nothing is going on. */
  advance(): void {
    // A turn that fails as it starts comes back here, and must not recurse through a long queue.
    if (this.#isAdvancing || this.#isClosed) return;
    this.#isAdvancing = true;
    try {
      while (!this.turn && !this.#interlude && this.#startNext());
    } finally {
      this.#isAdvancing = false;
    }
    if (this.#ending && !this.#interlude && (this.turn?.isParked ?? true)) this.#ending.onQuiet();
    this.setAlarm();
  }

  /** Lets the open turn end and the instances sleep, and starts nothing new. */
  windDown(reason: CloseReason): Promise<void> {
    return (this.#quiet ??= new Promise((onQuiet) => {
      this.#ending = { reason, onQuiet };
      if (this.#isClosed) onQuiet();
      this.turn?.hurry();
      this.advance();
    }));
  }

  /** Forgets everything in memory. What is in the log is taken up by the next load. */
  close(why: Refusal): void {
    this.#isClosed = true;
    this.turn = undefined;
    this.#alarm.clear();
    this.calls.close();
    for (const instance of this.instances.values()) instance.drop();
    this.log.close(why);
    this.#ending?.onQuiet();
  }

  setAlarm(): void {
    if (this.#isClosed) return;
    const { turn } = this;
    let time = Math.min(
      this.#ending ? Infinity : this.log.ledger.nextDeadline,
      (turn ?? this.#interlude)?.deadline ?? Infinity,
    );
    if (this.#holdsNothing) time = Math.min(time, this.lastUsedAt + UNLOAD_AFTER_MS);
    if (!turn && !this.#interlude) {
      for (const instance of this.instances.values()) time = Math.min(time, idleAt(instance));
    }
    this.#alarm.ringBy(time);
  }

  get #holdsNothing(): boolean {
    return this.instances.size === 0 && (this.turn?.isParked ?? true);
  }

  #startNext(): boolean {
    const { clock, deployments } = this.services;
    const next = this.#ending ? undefined : this.log.ledger.queue[0];
    for (const instance of this.instances.values()) {
      const isOutdated = instance.deployment.hash !== this.#hashToRun(instance.agentId);
      if (this.#ending || isOutdated)
        instance.closeReason ??= this.#ending?.reason ?? "idle_timeout";
      if (
        instance.closeReason ||
        !instance.hasCurrentConfig ||
        (!next && idleAt(instance) <= clock.now())
      ) {
        this.#runHooks(instance);
        return true;
      }
    }
    // An input waits for an agent that is not loaded, unless that would hold up another's.
    const isKnown = ({ agentId }: Input): boolean =>
      deployments.find(agentId) !== undefined || deployments.removed.has(agentId);
    if (!next || !this.log.ledger.queue.some(isKnown)) return false;

    const hash = this.#hashToRun(next.agentId);
    const current = deployments.find(next.agentId);
    const deployment = hash === current?.hash ? current : deployments.loaded(hash!);
    if (deployment || !hash) this.#startTurn(next, deployment);
    else
      deployments.byHash(hash).then(
        () => this.advance(),
        (error) => this.log.failed(error),
      );
    return deployment !== undefined || !hash;
  }

  /** After a rollback, a conversation whose state is too new for the code stays on the newer code. */
  #hashToRun(agentId: string): string | undefined {
    const { deployments } = this.services;
    const current = deployments.find(agentId);
    const state = this.log.ledger.states.get(agentId);
    const isTooNew = current && state && state.version > current.stateVersion;
    return isTooNew && deployments.kept.has(state.bundle) ? state.bundle : current?.hash;
  }

  #runHooks(instance: Instance): void {
    this.#interlude = new Interlude(instance, () => {
      this.#interlude = undefined;
      this.advance();
    });
    this.#interlude.start();
  }

  #startTurn(input: Input, deployment: Deployment | undefined): void {
    const { log, services } = this;
    const now = services.clock.now();
    log.append(["begin", deployment?.hash ?? "", now]);
    this.transcript.startRun(input, now);
    const turn = (this.turn = new Turn(this));
    if (!deployment) {
      if (services.deployments.removed.has(input.agentId)) this.#dropSchedules(input.agentId);
      const message = `The agent "${input.agentId}" is no longer on this server.`;
      return turn.finish({ name: "AgentNotFoundError", message });
    }
    const isFromUser = ({ caller }: Input): boolean => caller.kind === "user";
    const yields = deployment.manifest.lifecycle.whenBusy === "interrupt" && isFromUser(input);
    if (!yields || !log.ledger.queue.some(isFromUser)) return turn.run(deployment);
    log.append(["stop", SUPERSEDED]);
    turn.finish();
  }

  #dropSchedules(agentId: string): void {
    for (const schedule of this.log.ledger.schedules.values()) {
      if (schedule.agentId === agentId) this.log.append(["unschedule", agentId, schedule.key]);
    }
  }

  #onAlarm(): void {
    const now = this.services.clock.now();
    this.questions.expire(now);
    this.reviews.expire(now);
    if (!this.#ending) this.schedules.fireDue(now);
    if ((this.turn?.record.parking?.wakeAt ?? Infinity) <= now) this.turn!.resume();
    this.turn?.onDeadline(now);
    if (this.#interlude && this.#interlude.deadline <= now) this.#interlude.onDeadline();
    this.advance();

    if (!this.#holdsNothing || this.lastUsedAt + UNLOAD_AFTER_MS > now) return;
    const isUnused = this.inbox.isIdle && this.calls.isIdle && this.#readers === 0;
    if (isUnused && this.log.isClean && !this.#ending) return this.owner.onIdle(this);
    this.lastUsedAt = now;
    this.#alarm.clear();
    this.setAlarm();
  }
}

function idleAt({ lastUsedAt, deployment }: Instance): number {
  return lastUsedAt + deployment.manifest.lifecycle.idleTimeoutMs;
}
