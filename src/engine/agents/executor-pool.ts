/**
 * The executors. Each bundle has one that its conversations share. When one dies, its open turns
 * are split among new ones, again and again, until a turn that kills executors is alone.
 */
import type { Clock } from "../../protocol/clock.js";
import type { ErrorInfo } from "../../protocol/errors.js";
import type {
  ExecutorListener,
  FromExecutor,
  StartExecutor,
  ToExecutor,
} from "../../protocol/executor-messages.js";
import type { AgentBundle } from "../../protocol/manifest.js";
import { DeferredLink } from "./deferred-link.js";
import { Workload } from "./workload.js";

/** An executor without instances waits this long, as starting one takes tens of milliseconds. */
const LINGER_MS = 5000;
const GROUPS_PER_DEATH = 8;
const MAX_QUARANTINES = 16;
const SHED_FRACTION = 0.25;

/** Names the executor that some suspects share. */
export type Quarantine = symbol;

export interface Death {
  cause: ErrorInfo;
  /** Nothing else ran in that executor, so the blame is certain. */
  wasAlone: boolean;
  /** Where to try again. */
  quarantine: Quarantine;
}

export interface Tenant {
  /** Whether it is in a handler, and so may have caused a death. */
  readonly isBusy: boolean;
  readonly lastUsedAt: number;
  receive(message: FromExecutor): void;
  onDeath(death: Death): void;
  /** Asks it to sleep, to free memory. */
  shed(): void;
}

export interface Seat {
  readonly id: number;
  send(message: ToExecutor): void;
  leave(): void;
}

class Lane {
  readonly tenants = new Map<number, Tenant>();
  /** A quarantine's is connected when there is room for one more. */
  readonly link = new DeferredLink();
  cancelLinger: (() => void) | undefined;

  constructor(
    readonly name: string | Quarantine,
    readonly bundle: AgentBundle,
    readonly workload: Workload,
  ) {}

  get isQuarantine(): boolean {
    return typeof this.name === "symbol";
  }

  send(message: ToExecutor): void {
    this.workload.noteSent(message);
    this.link.send(message);
  }
}

export class ExecutorPool {
  readonly #lanes = new Map<string | Quarantine, Lane>();
  #lastId = 0;

  constructor(
    private readonly startExecutor: StartExecutor,
    private readonly clock: Clock,
  ) {}

  /** `name` is the bundle's hash, for its shared executor, or a quarantine. */
  seat(bundle: AgentBundle, name: string | Quarantine, tenant: Tenant): Seat {
    const lane = this.#lanes.get(name) ?? this.#open(name, bundle);
    const id = ++this.#lastId;
    lane.cancelLinger?.();
    lane.cancelLinger = undefined;
    lane.tenants.set(id, tenant);
    return { id, send: (message) => lane.send(message), leave: () => this.#leave(lane, id) };
  }

  /** Refuses if this bundle's executor is overloaded. `queued` inputs are ahead on the branch. */
  requireRoom(hash: string, queued: number): void {
    this.#lanes.get(hash)?.workload.requireRoom(queued);
  }

  flush(): void {
    for (const lane of this.#lanes.values()) lane.link.flush();
  }

  close(): void {
    const lanes = [...this.#lanes.values()];
    this.#lanes.clear();
    for (const lane of lanes) this.#close(lane);
  }

  #open(name: string | Quarantine, bundle: AgentBundle): Lane {
    const lane = new Lane(name, bundle, new Workload(this.clock));
    this.#lanes.set(name, lane);
    this.#startLanes();
    return lane;
  }

  #startLanes(): void {
    const lanes = [...this.#lanes.values()];
    const running = lanes.filter((lane) => lane.isQuarantine && lane.link.isConnected);
    let room = MAX_QUARANTINES - running.length;
    for (const lane of lanes) {
      if (lane.link.isConnected || (lane.isQuarantine && room-- <= 0)) continue;
      lane.link.connect(this.startExecutor(lane.bundle, this.#listenerFor(lane)));
    }
  }

  #listenerFor(lane: Lane): ExecutorListener {
    return {
      onMessage(message) {
        lane.workload.noteReceived(message);
        lane.tenants.get(message[1])?.receive(message);
      },
      onMemoryPressure: () => this.#shed(lane),
      onDeath: (cause) => this.#bury(lane, cause),
    };
  }

  #leave(lane: Lane, id: number): void {
    if (!lane.tenants.delete(id)) return;
    lane.send(["drop", id]);
    if (lane.tenants.size > 0) return;
    if (lane.isQuarantine) this.#close(lane);
    else lane.cancelLinger = this.clock.after(LINGER_MS, () => this.#close(lane));
  }

  #close(lane: Lane): void {
    lane.cancelLinger?.();
    lane.link.stop();
    lane.tenants.clear();
    this.#lanes.delete(lane.name);
    this.#startLanes();
  }

  #shed(lane: Lane): void {
    const idle = [...lane.tenants.values()].filter((tenant) => !tenant.isBusy);
    idle.sort((a, b) => a.lastUsedAt - b.lastUsedAt);
    for (const tenant of idle.slice(0, Math.ceil(idle.length * SHED_FRACTION))) tenant.shed();
  }

  #bury(lane: Lane, cause: ErrorInfo): void {
    const tenants = [...lane.tenants.values()];
    this.#close(lane);
    const wasAlone = tenants.length === 1;
    const groups = Array.from({ length: GROUPS_PER_DEATH }, () => Symbol("quarantine"));
    let suspects = 0;
    for (const tenant of tenants) {
      const quarantine = groups[(tenant.isBusy ? suspects++ : 0) % groups.length]!;
      tenant.onDeath({ cause, wasAlone, quarantine });
    }
  }
}
