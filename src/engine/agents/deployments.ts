/** The code that each agent runs. Bundles are stored, so an open turn can end on the one it began on. */
import { createHash, randomUUID } from "node:crypto";
import type { Clock } from "../../protocol/clock.js";
import { type Description, Hook, type InstanceData } from "../../protocol/contract.js";
import type { ErrorInfo, Outcome } from "../../protocol/errors.js";
import { LIST_HANDLERS } from "../../protocol/executor-messages.js";
import type { AgentBundle, AgentManifest } from "../../protocol/manifest.js";
import type { Store } from "../../store/store.js";
import type { ConfigStore } from "../config/config-store.js";
import { type ResolvedConfig, settingsOf } from "../config/layers.js";
import { SYSTEM } from "../principal.js";
import { Refusal } from "../refusal.js";
import type { ExecutorPool } from "./executor-pool.js";
import { PayloadSchemas } from "./payload-schemas.js";

const LOAD_TIMEOUT_MS = 30_000;

export interface Deployment extends Description {
  hash: string;
  bundle: AgentBundle;
  manifest: AgentManifest;
  handlers: Set<string>;
  payloads: PayloadSchemas;
  deployedAt: number;
}

/** The bundle threw when it was evaluated. `detail.stack` has frames of the bundle. */
export class BundleLoadError extends Error {
  override readonly name = "BundleLoadError";

  constructor(
    agentId: string,
    readonly detail: ErrorInfo,
  ) {
    super(`Agent "${agentId}" did not load: ${detail.message}`);
  }
}

/** What an instance is told about its agent. */
export function agentData(
  manifest: AgentManifest,
  { config, secrets }: ResolvedConfig,
): Omit<InstanceData, "session"> {
  const settings = settingsOf(manifest, config, secrets);
  return {
    agentId: manifest.id,
    config,
    settings,
    models: manifest.models,
    mcpServers: Object.keys(manifest.mcp),
    stateLimitBytes: manifest.limits.stateBytes,
  };
}

export class Deployments {
  readonly #current = new Map<string, Deployment>();
  readonly #earlier = new Map<string, Promise<Deployment>>();

  constructor(
    private readonly store: Store,
    private readonly executors: ExecutorPool,
    private readonly clock: Clock,
    private readonly config: ConfigStore,
  ) {}

  all(): Deployment[] {
    return [...this.#current.values()];
  }

  find(agentId: string): Deployment | undefined {
    return this.#current.get(agentId);
  }

  /** The agents whose `subscribes` has this `agent:type`. */
  subscribersOf(name: string): Deployment[] {
    return this.all().filter(({ manifest }) => manifest.subscribes.includes(name));
  }

  require(agentId: string): Deployment {
    const deployment = this.#current.get(agentId);
    if (deployment) return deployment;
    const known = [...this.#current.keys()].sort().join(", ");
    const hint = known ? `The agents here are: ${known}.` : "No agent is loaded.";
    throw new Refusal("AgentNotFound", `There is no agent "${agentId}". ${hint}`);
  }

  /** If the bundle does not load, it rejects and the earlier one keeps serving. */
  async deploy(bundle: AgentBundle): Promise<Deployment> {
    const { manifest, code } = bundle;
    const hash = createHash("sha256")
      .update(JSON.stringify(manifest))
      .update(code)
      .update(bundle.sourceMap ?? "")
      .digest("hex");
    const deployment = await this.#describe(hash.slice(0, 24), bundle);
    const current = this.#current.get(manifest.id);
    if (current?.hash === deployment.hash) return current;
    await this.store.putBundle(deployment.hash, bundle);
    this.#current.set(manifest.id, deployment);
    this.#earlier.clear();
    return deployment;
  }

  async byHash(hash: string): Promise<Deployment> {
    const current = this.all().find((deployment) => deployment.hash === hash);
    if (current) return current;
    const loading = this.#earlier.get(hash) ?? this.#loadStored(hash);
    this.#earlier.set(hash, loading);
    loading.catch(() => this.#earlier.delete(hash));
    return loading;
  }

  async #loadStored(hash: string): Promise<Deployment> {
    const bundle = await this.store.getBundle(hash);
    if (!bundle) throw new Error("The code that this turn began on is missing from the store.");
    return this.#describe(hash, bundle);
  }

  /** Evaluates the bundle in an executor, on an instance whose effects go nowhere. */
  async #describe(hash: string, bundle: AgentBundle): Promise<Deployment> {
    const { manifest } = bundle;
    await this.config.loadOperatorLayer(manifest.id);
    const payloads = new PayloadSchemas(manifest);
    let settle: (outcome: Outcome) => void = () => {};
    const seat = this.executors.seat(bundle, hash, {
      isBusy: true,
      lastUsedAt: 0,
      receive(message) {
        if (message[0] === "ended") settle(message[2]);
        if (message[0] === "fault") settle({ error: message[2] });
      },
      onDeath: ({ cause }) => settle({ error: cause }),
      shed() {},
    });
    const cancelTimeout = this.clock.after(LOAD_TIMEOUT_MS, () => {
      settle({ error: { name: "TimeoutError", message: `No answer in ${LOAD_TIMEOUT_MS} ms.` } });
    });

    const invoke = async (handler: string): Promise<unknown> => {
      const now = this.clock.now();
      const { caller } = SYSTEM;
      const event = { id: "", type: handler, ts: now, from: caller.kind, payload: {}, caller };
      seat.send(["begin", seat.id, { tag: handler, seed: randomUUID(), now }, handler, event]);
      const outcome = await new Promise<Outcome>((resolve) => (settle = resolve));
      if (outcome.error) throw new BundleLoadError(manifest.id, outcome.error);
      return outcome.value;
    };

    try {
      const session = { id: "", branchId: "", userId: "", metadata: {} };
      seat.send([
        "open",
        seat.id,
        { ...agentData(manifest, this.config.resolve(manifest)), session },
      ]);
      const handlers = new Set((await invoke(LIST_HANDLERS)) as string[]);
      const described = (await invoke(Hook.describe)) as Partial<Description> | undefined;
      const { stateVersion = 1, sharedDefaults = {} } = described ?? {};
      const deployedAt = this.clock.now();
      return {
        hash,
        bundle,
        manifest,
        handlers,
        payloads,
        stateVersion,
        sharedDefaults,
        deployedAt,
      };
    } finally {
      cancelTimeout();
      seat.leave();
    }
  }
}
