/**
 * Puts code into service. Open turns end on the code that they began on; idle instances sleep, and
 * wake on the new code. Code that does not load is refused, and the earlier code keeps serving.
 */
import { createHash } from "node:crypto";
import { describeError } from "../../protocol/errors.js";
import type { AgentBundle } from "../../protocol/manifest.js";
import { OneAtATime } from "../../protocol/one-at-a-time.js";
import type { AgentSummary, AgentVersion } from "../../protocol/resources.js";
import type { Branches } from "../branches.js";
import { EMPTY_LAYER, layerName } from "../config/layers.js";
import { Refusal } from "../refusal.js";
import type { Services } from "../services.js";
import { isoTime } from "../time.js";
import {
  type AgentRecord,
  DELETED,
  changeRecord,
  findVersion,
  readRecords,
  requireDeployable,
  withVersion,
} from "./agent-records.js";
import { type Deployment, toDeployment } from "./deployments.js";
import { BundleLoadError, describeBundle } from "./describe.js";

export class Releases {
  readonly #records = new Map<string, AgentRecord>();
  readonly #loadedAt = new Map<string, number>();
  readonly #queue = new OneAtATime();
  #hasStarted = false;

  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
  ) {}

  /** Brings back the deployed agents, except where one of the same id has been loaded. */
  async start(): Promise<void> {
    const { store, deployments } = this.services;
    for (const [agentId, record] of await readRecords(store)) {
      this.#remember(agentId, record);
      if (deployments.find(agentId)) continue;
      if (record.current) deployments.setCurrent(await deployments.byHash(record.current));
      else deployments.remove(agentId);
    }
    await store.pruneBundles([...deployments.kept, ...deployments.all().map(({ hash }) => hash)]);
    this.#hasStarted = true;
  }

  /** Takes up the deploys, rollbacks and deletes that other nodes have made. */
  refresh(): Promise<void> {
    return this.#queue.run(async () => {
      const { store, deployments } = this.services;
      for (const [agentId, record] of await readRecords(store)) {
        if (JSON.stringify(record) === JSON.stringify(this.#records.get(agentId))) continue;
        if (record.current) this.#activate(await deployments.byHash(record.current));
        else this.#retire(agentId);
        this.#remember(agentId, record);
      }
    });
  }

  /** Serves a folder's code until the server stops. Its version may stay the same. */
  load(bundle: AgentBundle): Promise<AgentSummary> {
    return this.#queue.run(async () => {
      const deployment = await this.#prepare(bundle);
      this.#loadedAt.set(bundle.manifest.id, this.services.clock.now());
      return this.#activate(deployment);
    });
  }

  /** Stores a version, which never changes afterwards, and makes it current. */
  deploy(
    bundle: AgentBundle,
    definition?: unknown,
  ): Promise<{ agent: AgentSummary; isNew: boolean }> {
    return this.#queue.run(async () => {
      const { id, version } = bundle.manifest;
      const release = {
        version,
        hash: hashOf(bundle),
        deployedAt: this.services.clock.now(),
        sizeBytes: Buffer.byteLength(bundle.code),
      };
      // Checked again as it is stored, because another node may deploy meanwhile.
      requireDeployable(id, this.#records.get(id), release, definition);
      const deployment = await this.#prepare(bundle);
      let isNew = false;
      await this.#change(id, (stored) => {
        requireDeployable(id, stored, release, definition);
        isNew = !findVersion(stored, release, definition);
        return withVersion(stored, release, definition);
      });
      return { agent: this.#activate(deployment), isNew };
    });
  }

  /** By default, to the version that the current one replaced. */
  rollback(agentId: string, version?: string): Promise<AgentSummary> {
    return this.#queue.run(async () => {
      const { deployments, clock } = this.services;
      const { hash } = deployments.require(agentId);
      const versions = this.#records.get(agentId)?.versions ?? [];
      const { replaced } = versions.find((candidate) => candidate.hash === hash) ?? {};
      const target = versions.find((candidate) =>
        version === undefined ? candidate.hash === replaced : candidate.version === version,
      );
      if (!target) {
        const known = versions.map((candidate) => candidate.version).join(", ") || "none";
        const what = version === undefined ? "earlier version" : `version ${version}`;
        throw new Refusal(
          "VersionNotFound",
          `Agent "${agentId}" has no ${what}. Its versions are: ${known}.`,
        );
      }
      const deployment = await deployments.byHash(target.hash);
      await this.#change(agentId, (stored) => {
        if (stored?.versions.some((candidate) => candidate.hash === target.hash)) {
          return { ...stored, current: target.hash, updatedAt: clock.now() };
        }
        throw new Refusal("VersionNotFound", `Agent "${agentId}" has just been deleted.`);
      });
      return this.#activate(deployment);
    });
  }

  /** Its code, config and secrets go. Its conversations stay, as they belong to their users. */
  remove(agentId: string): Promise<void> {
    return this.#queue.run(async () => {
      const { deployments, store, config, clock } = this.services;
      deployments.require(agentId);
      await Promise.all([
        // With the time, so that other nodes can tell it from an earlier delete.
        this.#change(agentId, () => ({ ...DELETED, updatedAt: clock.now() })),
        store.updateValue({ name: layerName(agentId) }, () => undefined),
      ]);
      config.operatorLayers.set(agentId, EMPTY_LAYER);
      this.#retire(agentId);
    });
  }

  versions(agentId: string): AgentVersion[] {
    const current = this.services.deployments.require(agentId);
    const versions = this.#records.get(agentId)?.versions ?? [];
    return versions.map(({ version, sizeBytes, hash, deployedAt }) => ({
      version,
      sizeBytes,
      deployedAt: isoTime(deployedAt),
      current: hash === current.hash,
    }));
  }

  definitionOf(agentId: string): unknown {
    const record = this.#records.get(agentId);
    return record?.current === this.services.deployments.require(agentId).hash
      ? record.definition
      : undefined;
  }

  summaryOf({ hash, manifest: { id, version } }: Deployment): AgentSummary {
    const record = this.#records.get(id);
    const loadedAt = this.#loadedAt.get(id) ?? 0;
    const { createdAt, updatedAt } =
      record?.current === hash ? record : { createdAt: loadedAt, updatedAt: loadedAt };
    return { id, name: id, version, createdAt: isoTime(createdAt), updatedAt: isoTime(updatedAt) };
  }

  async #prepare(bundle: AgentBundle): Promise<Deployment> {
    const { store, cubbies, config, deployments } = this.services;
    const { manifest, code, sourceMap } = bundle;
    const hash = hashOf(bundle);
    await cubbies.checkMigrations(manifest).catch((error: unknown) => {
      const { name, message } = describeError(error);
      throw name === "MigrationError" ? new BundleLoadError(manifest.id, { name, message }) : error;
    });
    const loaded = deployments.loaded(hash);
    if (loaded) return loaded;
    if (await store.getBundle(hash)) return deployments.byHash(hash);

    await config.loadOperatorLayer(manifest.id);
    const described = await describeBundle(this.services, hash, bundle, this.#hasStarted);
    const stored = { manifest, code, sourceMap, described };
    const deployment = toDeployment(hash, stored);
    await store.putBundle(hash, stored);
    return deployment;
  }

  #activate(deployment: Deployment): AgentSummary {
    const { deployments, cubbies } = this.services;
    const wasAbsent = !deployments.find(deployment.manifest.id);
    deployments.setCurrent(deployment);
    cubbies.adoptLimits(deployment.manifest);
    for (const branch of this.branches.all()) branch.advance();
    // Inputs may have been waiting for it.
    if (wasAbsent && this.#hasStarted) void this.branches.wakeDue();
    return this.summaryOf(deployment);
  }

  #retire(agentId: string): void {
    this.services.deployments.remove(agentId);
    for (const branch of this.branches.all()) branch.agentRemoved(agentId);
  }

  async #change(
    agentId: string,
    change: (stored: AgentRecord | undefined) => AgentRecord,
  ): Promise<AgentRecord> {
    const record = await changeRecord(this.services.store, agentId, change);
    this.#remember(agentId, record);
    return record;
  }

  #remember(agentId: string, record: AgentRecord): void {
    const { kept } = this.services.deployments;
    for (const { hash } of this.#records.get(agentId)?.versions ?? []) kept.delete(hash);
    for (const { hash } of record.versions) kept.add(hash);
    this.#records.set(agentId, record);
  }
}

function hashOf({ manifest, code, sourceMap = "" }: AgentBundle): string {
  const hash = createHash("sha256").update(JSON.stringify([manifest, code, sourceMap]));
  return hash.digest("hex").slice(0, 24);
}
