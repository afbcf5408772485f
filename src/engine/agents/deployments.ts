/** The code that each agent runs now, and the earlier code that some conversations still need. */
import type { Description } from "../../protocol/contract.js";
import type { AgentBundle, AgentManifest } from "../../protocol/manifest.js";
import type { Store } from "../../store/store.js";
import type { ConfigStore } from "../config/config-store.js";
import { Refusal } from "../refusal.js";
import type { Described } from "./describe.js";
import { PayloadSchemas } from "./payload-schemas.js";

export { BundleLoadError } from "./describe.js";

export interface Deployment extends Description {
  hash: string;
  bundle: AgentBundle;
  manifest: AgentManifest;
  handlers: Set<string>;
  payloads: PayloadSchemas;
}

/** With its description, so that a start of the server need not evaluate it. */
export interface StoredBundle extends AgentBundle {
  described: Described;
}

export function toDeployment(hash: string, { described, ...bundle }: StoredBundle): Deployment {
  const { manifest } = bundle;
  const handlers = new Set(described.handlers);
  return { ...described, hash, bundle, manifest, handlers, payloads: new PayloadSchemas(manifest) };
}

export class Deployments {
  /** The hashes of every deployed version, which are kept for rollbacks. */
  readonly kept = new Set<string>();
  /** Agents that were deleted, as opposed to ones that are only not loaded at the moment. */
  readonly removed = new Set<string>();
  readonly #current = new Map<string, Deployment>();
  readonly #earlier = new Map<string, Deployment>();

  constructor(
    private readonly store: Store,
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

  setCurrent(deployment: Deployment): void {
    this.#current.set(deployment.manifest.id, deployment);
    this.removed.delete(deployment.manifest.id);
    this.#earlier.clear();
  }

  remove(agentId: string): void {
    this.#current.delete(agentId);
    this.removed.add(agentId);
  }

  /** One that is current, or that `byHash` has loaded since the last deploy. */
  loaded(hash: string): Deployment | undefined {
    return this.#earlier.get(hash) ?? this.all().find((deployment) => deployment.hash === hash);
  }

  async byHash(hash: string): Promise<Deployment> {
    const loaded = this.loaded(hash);
    if (loaded) return loaded;
    const stored = (await this.store.getBundle(hash)) as StoredBundle | undefined;
    if (!stored)
      throw new Error("The code that this conversation needs is missing from the store.");
    await this.config.loadOperatorLayer(stored.manifest.id);
    const deployment = this.loaded(hash) ?? toDeployment(hash, stored);
    this.#earlier.set(hash, deployment);
    return deployment;
  }
}
