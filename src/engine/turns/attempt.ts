/**
 * One try at a turn, on one instance: its start, if it has to wake, and then the input's handler.
 * Each of the two is a scope that runs for the first time, or again from its journal.
 */
import { isDeepStrictEqual } from "node:util";
import { Hook, type HostEvent, namesOfEvent } from "../../protocol/contract.js";
import type { Output } from "../../protocol/effects.js";
import type { ErrorInfo, Outcome } from "../../protocol/errors.js";
import type { ScopeStart } from "../../protocol/executor-messages.js";
import type { Death } from "../agents/executor-pool.js";
import { type Driver, type Instance, errorText, hookEvent } from "../agents/instance.js";
import type { ResolvedConfig } from "../config/layers.js";
import { type RecordedScope, START_TAG, type ScopeHeader, ScopeJournal } from "../log/journal.js";
import type { Input, LogRecord } from "../log/records.js";
import { SYSTEM } from "../principal.js";
import type { Past } from "./past.js";
import { Replay } from "./replay.js";
import { Rewind } from "./rewind.js";
import type { Turn } from "./turn.js";

const STOP_KEY = "stop";

export class Attempt implements Driver {
  /** Counts what is sent to the instance, to tell when the turn has gone quiet. */
  activity = 0;
  replay: Replay | undefined;
  /** The start is repeating what an earlier instance's did, so nothing it outputs is new. */
  isMuted = false;
  /** An earlier attempt has left something in the journal. */
  isResumed = false;
  rewind: Rewind | undefined;
  /** The start has been given something other than what it first got. */
  hasRewoundStart = false;
  /** Whether the code has seen the Stop. */
  heardStop = false;

  /** The scope that the instance was last told to begin. */
  #scope!: ScopeJournal;
  #header: Omit<ScopeHeader, "position"> | undefined;
  /** What an earlier attempt logged in the scope that it was cut off in. */
  #logged: LogRecord[] | undefined;
  #offered: Set<string> | undefined;
  #offeredConfig: { event: HostEvent; current: ResolvedConfig } | undefined;
  #hasBegun = false;
  #wasAwake = true;

  constructor(
    private readonly turn: Turn,
    readonly instance: Instance,
  ) {}

  get tag(): string {
    return this.#scope.tag;
  }

  get isHandling(): boolean {
    return this.#scope === this.turn.journal.turn;
  }

  /** Until a replay has caught up, it may not yet have added the listeners that the turn had. */
  get listens(): string[] {
    const isBehind = this.isResumed && (this.isMuted || this.replay !== undefined);
    return (isBehind && this.turn.journal.turn.recorded?.listens) || this.instance.listens;
  }

  /** Runs the handler on an instance that is already awake. */
  handle(): void {
    const { journal, input } = this.turn;
    if (this.instance.startJournal) journal.start = this.instance.startJournal;
    const { handlers } = this.instance.deployment;
    const handler = namesOfEvent(input).find((name) => handlers.has(name)) ?? Hook.other;
    this.instance.hops = input.hops ?? 0;
    this.#begin(journal.turn, handler, eventOf(input));
    if (this.isResumed) for (const event of journal.turn.recorded?.heard ?? []) this.#post(event);
    this.offerConfig();
    this.offerQueue();
    this.offerStop();
  }

  /** Starts a new instance first. With `past`, the journal's scopes are replayed. */
  wake(past?: Past): void {
    const { journal, input, branch } = this.turn;
    this.#wasAwake = false;
    this.#logged = past?.logged;
    this.rewind = past && new Rewind(past);
    this.isResumed = past !== undefined;
    this.isMuted = journal.turn.recorded !== undefined;
    const tag = START_TAG + branch.log.head.position.toString(36);
    const scope = (past && journal.start) ?? new ScopeJournal(tag);
    journal.start = this.instance.startJournal = scope;
    this.instance.hops = input.hops ?? 0;
    const id = `${input.runId}-${START_TAG}`;
    this.#begin(scope, Hook.start, hookEvent(id, Hook.start, input.time, input.caller));
    this.offerStop();
  }

  /** Passes on the queued inputs that the instance listens for. */
  offerQueue(): void {
    if (!this.isHandling || this.listens.length === 0 || this.turn.record.stop) return;
    for (const input of this.turn.branch.log.ledger.queue) {
      if (!this.turn.listensFor(input) || this.#offered?.has(input.runId)) continue;
      (this.#offered ??= new Set()).add(input.runId);
      this.#post(eventOf(input));
    }
  }

  offerConfig(): void {
    const { instance, turn } = this;
    if (!this.isHandling || this.#offeredConfig || instance.hasCurrentConfig) return;
    const now = turn.branch.services.clock.now();
    const id = `config-${now}-${this.#scope.length}`;
    const event = hookEvent(id, Hook.config, now, SYSTEM.caller, { inTurn: true });
    const current = turn.branch.configFor(instance.deployment);
    this.#offeredConfig = { event: { ...event, config: current.config }, current };
    this.#post(this.#offeredConfig.event);
  }

  offerStop(): void {
    const { record, input, branch } = this.turn;
    if (!record.stop || (this.isMuted && !this.isHandling)) return;
    const event = hookEvent(input.runId, Hook.stop, branch.services.clock.now(), input.caller);
    this.activity++;
    this.instance.post({
      tag: this.#scope.tag,
      key: STOP_KEY,
      handler: Hook.stop,
      event,
      final: true,
    });
    this.heardStop = this.#scope.recorded?.delivered.some(([key]) => key === STOP_KEY) ?? false;
  }

  onBegan(): void {
    const scope = this.#scope;
    this.#hasBegun = true;
    if (this.isHandling) this.isMuted = false;
    if (this.#header) {
      const { position } = this.turn.branch.log.head;
      this.turn.remember(scope, ["scope", scope.tag, { ...this.#header, position }]);
      if (this.instance.listens.length > 0) this.#noteListeners();
    } else if (!this.isMuted) {
      this.replay = new Replay(scope.recorded!, this.#logged!);
      this.#logged = undefined;
    }
  }

  onDelivered(key: string, now: number): void {
    const { turn } = this;
    const scope = this.#scope;
    if (!this.#hasBegun) return;
    turn.remember(scope, ["delivered", scope.tag, key, now]);
    if (key === STOP_KEY) {
      this.heardStop = true;
      turn.onStopHeard();
    } else if (key === this.#offeredConfig?.event.id) {
      turn.remember(scope, ["heard", scope.tag, this.#offeredConfig.event]);
      this.instance.knownConfig = this.#offeredConfig.current;
      this.#offeredConfig = undefined;
      this.offerConfig();
    } else if (this.#offered?.has(key)) {
      const input = turn.branch.log.ledger.queue.find(({ runId }) => runId === key);
      if (!input) return;
      turn.remember(scope, ["heard", scope.tag, eventOf(input)]);
      // Its listener can go while it is on its way. It then stays queued, for a turn of its own.
      if (!namesOfEvent(input).some((name) => this.instance.listens.includes(name))) return;
      this.instance.hops = Math.max(this.instance.hops, input.hops ?? 0);
      turn.join(input);
    }
  }

  filter(output: Output): Output | undefined {
    if (this.isMuted) return output.kind === "listen" ? output : undefined;
    return this.replay ? this.replay.filter(output) : output;
  }

  onListen(): void {
    if (this.#hasBegun && !this.isMuted && !this.replay) this.#noteListeners();
    this.offerQueue();
  }

  afterMessage(): void {
    if (!this.replay || this.replay.isBehind) return;
    this.replay = undefined;
    this.instance.caughtUp();
  }

  onParked(wakeAt: number | null): void {
    this.turn.onParked(wakeAt);
  }

  onEnded({ error }: Outcome): void {
    const { turn, instance } = this;
    const isSound = this.isHandling && !this.replay;
    // An instance that did not start, or stopped short in a replay, disagrees with the log.
    if (error && !isSound) return instance.fail(error);
    this.replay?.requireCaughtUp("returns");
    this.replay = undefined;
    if (this.isHandling || (turn.record.stop && !this.isMuted)) turn.finish(error);
    else this.handle();
  }

  onLost(error: ErrorInfo, death?: Death): void {
    const isBehind = this.isMuted || this.replay !== undefined;
    if (!death && isBehind && this.hasRewoundStart) return this.turn.retryWithFirstStart();
    // Work left over from an earlier turn has failed, before this one's code began.
    const isInnocent = !death && this.#wasAwake && !this.#hasBegun;
    if (!isInnocent) return this.turn.onInstanceLost(error, death);
    this.instance.report("error", `Between turns: ${errorText(error)}`);
    this.turn.retry();
  }

  #begin(scope: ScopeJournal, handler: string, event: HostEvent): void {
    const { services, session } = this.turn.branch;
    const recorded = this.isResumed ? scope.recorded : undefined;
    this.activity++;
    this.#scope = scope;
    this.#hasBegun = false;
    if (recorded) {
      this.#header = undefined;
      const config = this.isHandling ? recorded.event.config : this.turn.configAtStart;
      this.hasRewoundStart ||= !isDeepStrictEqual(config, recorded.event.config);
      this.instance.begin(this, replayOf(recorded), handler, {
        ...event,
        ...recorded.event,
        config,
      });
      return;
    }
    const seed = services.newSeed(`${handler} ${this.turn.input.inputId ?? event.ts}`);
    const now = services.clock.now();
    const { id, caller } = event;
    const { config } = this.instance.knownConfig;
    this.#header = { seed, now, event: { id, caller, metadata: session.metadata, config } };
    this.instance.begin(this, { tag: scope.tag, seed, now }, handler, event);
  }

  /** It needs no commit of its own. */
  #noteListeners(): void {
    if (this.isHandling) this.#scope.add(["listens", this.tag, this.instance.listens]);
  }

  #post(event: HostEvent): void {
    this.activity++;
    const handler = event.type === Hook.config ? Hook.config : Hook.hear;
    const isRepeat = event.config && event !== this.#offeredConfig?.event;
    if (isRepeat) this.instance.recall(event.config!);
    this.instance.post({ tag: this.#scope.tag, key: event.id, handler, event });
  }
}

function eventOf({ runId, type, time, caller, payload }: Input): HostEvent {
  return hookEvent(runId, type, time, caller, payload);
}

function replayOf({ tag, seed, now, delivered, intents }: RecordedScope): ScopeStart {
  const known = [...intents.keys()];
  return { tag, seed, now, replay: { delivered: [...delivered], known } };
}
