/** Reading and changing an agent's config: for all its sessions, or for one. */
import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../../protocol/json.js";
import type { AgentManifest } from "../../protocol/manifest.js";
import type { ConfigView } from "../../protocol/resources.js";
import type { Branches } from "../branches.js";
import type { Principal } from "../principal.js";
import { Refusal, sessionNotFound } from "../refusal.js";
import type { Services } from "../services.js";
import type { Sessions } from "../sessions.js";
import { EMPTY_LAYER, type Layer, changeLayer, layerName } from "./layers.js";

/** Without a session it is the operator's layer, which the caller must have the right to. */
export interface ConfigAddress {
  principal: Principal;
  agentId: string;
  sessionId?: string;
}

export class Configuration {
  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
    private readonly sessions: Sessions,
  ) {}

  async read(address: ConfigAddress): Promise<ConfigView> {
    const manifest = await this.#authorize(address);
    const layers = await this.services.config.readLayers(address.sessionId);
    return this.#view(address, manifest, layers.get(manifest.id) ?? EMPTY_LAYER);
  }

  /** Awake instances hear of it at once, even in mid-turn. */
  change({ sessionId, ...address }: ConfigAddress, patch: JsonObject): Promise<ConfigView> {
    if (sessionId === undefined) return this.changeOperator(address, patch);
    return this.changeSession({ ...address, sessionId }, patch);
  }

  async changeOperator(address: ConfigAddress, patch: JsonObject): Promise<ConfigView> {
    const { manifest, layer } = await this.#store(address, patch);
    this.services.config.operatorLayers.set(manifest.id, layer);
    for (const branch of this.branches.all()) branch.configChanged();
    return this.#view(address, manifest, layer);
  }

  async changeSession(address: Required<ConfigAddress>, patch: JsonObject): Promise<ConfigView> {
    const { agentId, sessionId } = address;
    const { manifest, layer } = await this.#store(address, patch);
    await this.branches.withLoadedSession(sessionId, ({ config }) => config.set(agentId, layer));
    for (const branch of this.branches.all(sessionId)) branch.configChanged();
    return this.#view(address, manifest, layer);
  }

  /** Reads the operator's layers again. */
  async refresh(): Promise<void> {
    const { config } = this.services;
    const stored = await config.readLayers(undefined);
    let hasChanged = false;
    for (const [agentId, known] of config.operatorLayers) {
      const layer = stored.get(agentId) ?? EMPTY_LAYER;
      if (isDeepStrictEqual(layer, known)) continue;
      config.operatorLayers.set(agentId, layer);
      hasChanged = true;
    }
    if (hasChanged) for (const branch of this.branches.all()) branch.configChanged();
  }

  async #store(
    address: ConfigAddress,
    patch: JsonObject,
  ): Promise<{ manifest: AgentManifest; layer: Layer }> {
    const { store, vault, config } = this.services;
    const { principal, agentId, sessionId } = address;
    const manifest = await this.#authorize(address);
    const forbidden = principal.isOperator
      ? undefined
      : Object.keys(patch).find((key) => !isUserWritable(manifest, key));
    if (forbidden !== undefined) {
      throw new Refusal("Forbidden", `"${forbidden}" is not a setting that users may change.`);
    }

    const operator = config.operatorLayers.get(agentId) ?? EMPTY_LAYER;
    let layer = EMPTY_LAYER;
    const exists = await store.updateValue({ sessionId, name: layerName(agentId) }, (stored) => {
      const current = stored ? (JSON.parse(stored) as Layer) : EMPTY_LAYER;
      layer = changeLayer(current, operator, patch, manifest, vault);
      return JSON.stringify(layer);
    });
    if (!exists) throw sessionNotFound(sessionId!);
    return { manifest, layer };
  }

  async #authorize({ principal, agentId, sessionId }: ConfigAddress): Promise<AgentManifest> {
    const { manifest } = this.services.deployments.require(agentId);
    if (sessionId !== undefined) await this.sessions.get(principal, sessionId);
    return manifest;
  }

  #view(
    { principal, sessionId }: ConfigAddress,
    manifest: AgentManifest,
    layer: Layer,
  ): ConfigView {
    const { config, problem } = this.services.config.resolve(
      manifest,
      sessionId === undefined ? undefined : layer,
    );
    const isSecret = (key: string): boolean =>
      manifest.settings.some((setting) => setting.key === key && setting.type === "secret");
    const isShown = (key: string): boolean => principal.isOperator || isUserWritable(manifest, key);
    const shown = (values: JsonObject): JsonObject =>
      Object.fromEntries(Object.entries(values).filter(([key]) => isShown(key) && !isSecret(key)));
    const secrets = Object.keys(layer.secrets).filter(isShown);
    const settings = manifest.settings.filter(({ key }) => isShown(key));
    return { values: shown(layer.values), effective: shown(config), secrets, settings, problem };
  }
}

function isUserWritable({ settings }: AgentManifest, key: string): boolean {
  return settings.some((setting) => setting.key === key && setting.userWritable);
}
