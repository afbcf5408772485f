/** The server's side of one agent, awake on one branch. */
import { isDeepStrictEqual } from "node:util";
import {
  type Caller,
  type CloseReason,
  type HostEvent,
  type InstanceData,
} from "../../protocol/contract.js";
import { type ErrorInfo, type Outcome, describeError } from "../../protocol/errors.js";
import type { FromExecutor, LogLevel, Post, ScopeStart } from "../../protocol/executor-messages.js";
import type { Output } from "../../protocol/effects.js";
import type { JsonObject } from "../../protocol/json.js";
import { type ResolvedConfig, settingsOf } from "../config/layers.js";
import type { Branch } from "../branch.js";
import { HeldParts } from "../door/held-parts.js";
import { logOutput } from "../door/outputs.js";
import { parseOutput } from "../door/schemas.js";
import type { AgentState } from "../log/ledger.js";
import type { ScopeJournal } from "../log/journal.js";
import type { Deployment } from "./deployments.js";
import { agentData } from "./describe.js";
import type { Death, Quarantine, Seat, Tenant } from "./executor-pool.js";

/** Whoever has the instance in a handler: a turn, or a hook between turns. */
export interface Driver {
  onBegan?(): void;
  onDelivered?(key: string, now: number): void;
  /** The part of an output that is to be logged. */
  filter?(output: Output): Output | undefined;
  onListen?(): void;
  afterMessage?(): void;
  onParked?(wakeAt: number | null): void;
  onEnded(outcome: Outcome): void;
  /** The instance is gone: by its own fault, or with its executor. */
  onLost(error: ErrorInfo, death?: Death): void;
}

export interface WakeOptions {
  state: AgentState | undefined;
  /** Given if the start is to change `state` again: what the turn then began with. */
  stateAfterStart?: AgentState;
  resuming?: boolean;
  quarantine?: Quarantine;
  /** The config that a replayed start is given. */
  config?: JsonObject;
}

export class Instance implements Tenant {
  driver: Driver | undefined;
  listens: string[] = [];
  /** What its start was given, kept in case a later turn has to be replayed. */
  startJournal: ScopeJournal | undefined;
  /** Set when it is to sleep as soon as no turn is open. */
  closeReason: CloseReason | undefined;
  lastUsedAt: number;
  isGone = false;
  /** The config that its code has been given. */
  knownConfig: ResolvedConfig;
  /** How many agents passed on the input that it last handled. */
  hops = 0;

  readonly #seat: Seat;
  #metadata: Record<string, unknown>;
  #heldParts: HeldParts | undefined;

  constructor(
    readonly branch: Branch,
    readonly deployment: Deployment,
    { state, stateAfterStart, resuming, quarantine, config }: WakeOptions,
  ) {
    const { services, session } = branch;
    this.lastUsedAt = services.clock.now();
    this.#metadata = session.metadata;
    this.knownConfig = branch.configFor(deployment);
    if (config) this.recall(config);
    // A quarantine has a process of its own, which should end with the turn.
    if (quarantine) this.closeReason = "idle_timeout";
    this.#seat = services.executors.seat(deployment.bundle, quarantine ?? deployment.hash, this);

    const { id, userId, metadata } = session;
    const data: InstanceData = {
      ...agentData(deployment.manifest, this.knownConfig),
      session: { id, branchId: branch.id, userId, metadata },
      state: state && {
        version: state.version,
        json: JSON.stringify(state.data),
        writtenByOtherCode: state.bundle !== deployment.hash,
      },
      stateAfterStart: stateAfterStart && JSON.stringify(stateAfterStart.data),
      resuming,
    };
    this.#seat.send(["open", this.#seat.id, data]);
    branch.instances.set(this.agentId, this);
  }

  get agentId(): string {
    return this.deployment.manifest.id;
  }

  get isBusy(): boolean {
    return this.driver !== undefined;
  }

  get heldParts(): HeldParts {
    return (this.#heldParts ??= new HeldParts(this.deployment.manifest.limits.outputBytes));
  }

  get hasCurrentConfig(): boolean {
    const current = this.branch.configFor(this.deployment);
    if (current !== this.knownConfig && isDeepStrictEqual(current, this.knownConfig))
      this.knownConfig = current;
    return current === this.knownConfig;
  }

  /** Secrets are not journalled, so a replay gets the config of its time with those of today. */
  recall(config: JsonObject): void {
    this.knownConfig = { ...this.branch.configFor(this.deployment), config };
  }

  begin(driver: Driver, scope: ScopeStart, handler: string, event: HostEvent): void {
    this.driver = driver;
    const metadata = event.metadata ?? this.branch.session.metadata;
    const isKnown = metadata === this.#metadata;
    this.#metadata = metadata;
    if (event.config) this.recall(event.config);
    const sent = this.#withSettings(isKnown ? event : { ...event, metadata });
    this.#seat.send(["begin", this.#seat.id, scope, handler, sent]);
  }

  post(post: Post): void {
    this.#seat.send(["post", this.#seat.id, { ...post, event: this.#withSettings(post.event) }]);
  }

  answer(key: string, at: number, outcome: Outcome): void {
    if (!this.isGone) this.#seat.send(["result", this.#seat.id, key, at, outcome]);
  }

  forget(key: string): void {
    this.#seat.send(["forget", this.#seat.id, key]);
  }

  dropHeldParts(): void {
    this.#heldParts = undefined;
  }

  caughtUp(): void {
    this.#seat.send(["caughtUp", this.#seat.id]);
  }

  park(calls: string[], notBefore: number): void {
    this.#seat.send(["park", this.#seat.id, calls, notBefore]);
  }

  listen(types: string[]): void {
    this.listens = types;
    this.driver?.onListen?.();
  }

  retire(reason: CloseReason): void {
    this.closeReason ??= reason;
    this.branch.advance();
  }

  shed(): void {
    this.retire("idle_timeout");
  }

  /** Ends it without a word to its code. */
  drop(): void {
    if (this.isGone) return;
    this.isGone = true;
    this.driver = undefined;
    this.#seat.leave();
    this.branch.instances.delete(this.agentId);
    this.branch.log.forgetStart(this.startJournal);
  }

  report(level: LogLevel, text: string): void {
    const { services, session, id: branchId } = this.branch;
    services.report({
      level,
      text,
      sessionId: session.id,
      branchId,
      bundle: this.deployment.bundle,
    });
  }

  receive(message: FromExecutor): void {
    try {
      this.#handle(message);
      this.driver?.afterMessage?.();
    } catch (error) {
      const { name, message: text } = describeError(error);
      this.fail({ name: name === "Refusal" ? "Error" : name, message: text });
    }
  }

  onDeath(death: Death): void {
    this.fail(death.cause, death);
  }

  fail(error: ErrorInfo, death?: Death): void {
    if (this.isGone) return;
    const { driver, branch } = this;
    this.drop();
    if (driver) return driver.onLost(error, death);
    if (!death || death.wasAlone) this.report("error", `Between turns: ${errorText(error)}`);
    branch.calls.release(this);
    if (!branch.turn) branch.transcript.closeOpenMessages("failed");
    branch.advance();
  }

  #withSettings(event: HostEvent): HostEvent {
    if (!event.config) return event;
    const { secrets } = this.branch.configFor(this.deployment);
    return { ...event, settings: settingsOf(this.deployment.manifest, event.config, secrets) };
  }

  #handle(message: FromExecutor): void {
    const { driver } = this;
    switch (message[0]) {
      case "began":
        return driver?.onBegan?.();
      case "delivered":
        return driver?.onDelivered?.(String(message[2]), Number(message[3]));
      case "send": {
        const output = parseOutput(message[2]);
        const fresh = driver?.filter ? driver.filter(output) : output;
        return fresh && logOutput(this, fresh);
      }
      case "call":
        return this.branch.calls.request(this, String(message[2]), message[3]);
      case "cancel":
        return this.branch.calls.cancel(this, String(message[2]));
      case "log":
        return this.report(checkedLevel(message[2]), String(message[3]));
      case "ended": {
        const { error } = message[2];
        return driver?.onEnded(error ? { error: checkedError(error) } : message[2]);
      }
      case "parked":
        return driver?.onParked?.(message[2] === null ? null : Math.ceil(message[2]) || 0);
      case "fault":
        return this.fail(checkedError(message[2]));
    }
  }
}

export function hookEvent(
  id: string,
  type: string,
  ts: number,
  caller: Caller,
  payload: unknown = {},
): HostEvent {
  return { id, type, ts, from: caller.kind, payload, caller };
}

export function errorText({ name, message, stack }: ErrorInfo): string {
  if (stack?.includes(message)) return stack;
  return stack ? `${name}: ${message}\n${stack}` : `${name}: ${message}`;
}

/** A logger would take any other name for one of its methods. */
function checkedLevel(level: LogLevel): LogLevel {
  return ["debug", "info", "warn"].includes(level) ? level : "error";
}

function checkedError({ name, message, stack }: ErrorInfo): ErrorInfo {
  return {
    name: String(name).slice(0, 100) || "Error",
    message: String(message),
    stack: stack && String(stack),
  };
}
