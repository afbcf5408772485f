/** Keeps the operator's layers in memory, and gives each conversation its merged config. */
import type { AgentManifest } from "../../protocol/manifest.js";
import type { Store } from "../../store/store.js";
import {
  EMPTY_LAYER,
  type Layer,
  type ResolvedConfig,
  layerName,
  resolveConfig,
} from "./layers.js";
import type { Vault } from "./vault.js";

interface Resolution {
  manifest: AgentManifest;
  operator: Layer;
  resolved: ResolvedConfig;
}

export class ConfigStore {
  readonly operatorLayers = new Map<string, Layer>();
  /** By the session's layer, or by the manifest if it has none. Instances compare by identity. */
  readonly #resolutions = new WeakMap<Layer | AgentManifest, Resolution>();

  constructor(
    private readonly store: Store,
    private readonly vault: Vault,
  ) {}

  async loadOperatorLayer(agentId: string): Promise<void> {
    if (this.operatorLayers.has(agentId)) return;
    const stored = await this.readLayers(undefined);
    this.operatorLayers.set(agentId, stored.get(agentId) ?? EMPTY_LAYER);
  }

  /** Each agent's layer, of one session or of the operator. */
  async readLayers(sessionId: string | undefined): Promise<Map<string, Layer>> {
    const prefix = layerName("");
    const values = await this.store.listValues({ sessionId, prefix });
    return new Map(
      values.map(([name, json]) => [name.slice(prefix.length), JSON.parse(json) as Layer]),
    );
  }

  resolve(manifest: AgentManifest, session?: Layer): ResolvedConfig {
    const operator = this.operatorLayers.get(manifest.id) ?? EMPTY_LAYER;
    const known = this.#resolutions.get(session ?? manifest);
    if (known?.manifest === manifest && known.operator === operator) return known.resolved;
    const resolved = resolveConfig(manifest, operator, session ?? EMPTY_LAYER, this.vault);
    this.#resolutions.set(session ?? manifest, { manifest, operator, resolved });
    return resolved;
  }
}
