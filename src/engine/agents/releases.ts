/**
 * Puts code into service. Open turns end on the code that they began on; idle instances sleep, and
 * wake on the new code. Code that does not load is refused, and the earlier code keeps serving.
 */
import { createHash } from "node:crypto";
import { describeError } from "../../protocol/errors.js";
import type { AgentBundle } from "../../protocol/manifest.js";
import type { AgentSummary, AgentVersion } from "../../protocol/resources.js";
import type { Branches } from "../branches.js";
import { EMPTY_LAYER, layerName } from "../config/layers.js";
import { Refusal } from "../refusal.js";
import type { Services } from "../services.js";
import { isoTime } from "../time.js";
import { type Deployment, toDeployment } from "./deployments.js";
import { BundleLoadError, describeBundle } from "./describe.js";

const RECORD_PREFIX = "agent/";

interface Version {
  version: string;
  hash: string;
  deployedAt: number;
  sizeBytes: number;
}

/** What is stored of a deployed agent. A deleted one has no versions. */
interface AgentRecord {
  /** Oldest first. */
  versions: Version[];
  current?: string;
  createdAt: number;
  updatedAt: number;
  /** For an agent with no code. Its versions are not kept. */
  definition?: unknown;
}

export class Releases {
  readonly #records = new Map<string, AgentRecord>();
  readonly #loadedAt = new Map<string, number>();
  #last: Promise<unknown> = Promise.resolve();
  #hasStarted = false;

  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
  ) {}

  /** Brings back the deployed agents, except where one of the same id has been loaded. */
  async start(): Promise<void> {
    const { store, deployments } = this.services;
    for (const [name, json] of await store.listValues({ prefix: RECORD_PREFIX })) {
      const agentId = name.slice(RECORD_PREFIX.length);
      const record = JSON.parse(json) as AgentRecord;
      this.#remember(agentId, record);
      if (deployments.find(agentId)) continue;
      if (record.current) deployments.setCurrent(await deployments.byHash(record.current));
      else deployments.remove(agentId);
    }
    await store.pruneBundles([...deployments.kept, ...deployments.all().map(({ hash }) => hash)]);
    this.#hasStarted = true;
  }

  /** Serves a folder's code until the server stops. Its version may stay the same. */
  load(bundle: AgentBundle): Promise<AgentSummary> {
    return this.#inTurn(async () => {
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
    return this.#inTurn(async () => {
      const { id, version } = bundle.manifest;
      const record = this.#records.get(id);
      if (definition !== undefined && record && record.definition === undefined) {
        throw new Refusal("AgentHasCode", `The agent "${id}" has been deleted, or given code.`);
      }
      const isDefined = definition !== undefined || record?.definition !== undefined;
      const versions = isDefined ? [] : (record?.versions ?? []);
      const same = versions.find((earlier) => earlier.version === version);
      if (same && same.hash !== hashOf(bundle)) {
        const message = `Version ${version} of "${id}" exists, with other content. Deploy it with a new --version.`;
        throw new Refusal("VersionExists", message);
      }
      const deployment = await this.#prepare(bundle);
      const now = this.services.clock.now();
      const added = {
        version,
        hash: deployment.hash,
        deployedAt: now,
        sizeBytes: Buffer.byteLength(bundle.code),
      };
      await this.#save(id, {
        versions: same ? versions : [...versions, added],
        current: deployment.hash,
        createdAt: record?.current ? record.createdAt : now,
        updatedAt: now,
        definition,
      });
      return { agent: this.#activate(deployment), isNew: !same };
    });
  }

  /** By default, to the version that was deployed before the current one. */
  rollback(agentId: string, version?: string): Promise<AgentSummary> {
    return this.#inTurn(async () => {
      const { deployments, clock } = this.services;
      const { hash } = deployments.require(agentId);
      const record = this.#records.get(agentId);
      const versions = record?.versions ?? [];
      const target =
        version === undefined
          ? versions[versions.findIndex((candidate) => candidate.hash === hash) - 1]
          : versions.find((candidate) => candidate.version === version);
      if (!target) {
        const known = versions.map((candidate) => candidate.version).join(", ") || "none";
        const what = version === undefined ? "earlier version" : `version ${version}`;
        throw new Refusal(
          "VersionNotFound",
          `Agent "${agentId}" has no ${what}. Its versions are: ${known}.`,
        );
      }
      const deployment = await deployments.byHash(target.hash);
      await this.#save(agentId, { ...record!, current: target.hash, updatedAt: clock.now() });
      return this.#activate(deployment);
    });
  }

  /** Its code, config and secrets go. Its conversations stay, as they belong to their users. */
  remove(agentId: string): Promise<void> {
    return this.#inTurn(async () => {
      const { deployments, store, config } = this.services;
      deployments.require(agentId);
      await Promise.all([
        this.#save(agentId, { versions: [], createdAt: 0, updatedAt: 0 }),
        store.updateValue({ name: layerName(agentId) }, () => undefined),
      ]);
      config.operatorLayers.set(agentId, EMPTY_LAYER);
      deployments.remove(agentId);
      for (const branch of this.branches.all()) branch.agentRemoved(agentId);
    });
  }

  versions(agentId: string): AgentVersion[] {
    const current = this.services.deployments.require(agentId);
    return (this.#records.get(agentId)?.versions ?? []).map(({ hash, deployedAt, ...rest }) => ({
      ...rest,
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

  async #save(agentId: string, record: AgentRecord): Promise<void> {
    await this.services.store.updateValue({ name: RECORD_PREFIX + agentId }, () =>
      JSON.stringify(record),
    );
    this.#remember(agentId, record);
  }

  #remember(agentId: string, record: AgentRecord): void {
    const { kept } = this.services.deployments;
    for (const { hash } of this.#records.get(agentId)?.versions ?? []) kept.delete(hash);
    for (const { hash } of record.versions) kept.add(hash);
    this.#records.set(agentId, record);
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => {});
    return result;
  }
}

function hashOf({ manifest, code, sourceMap = "" }: AgentBundle): string {
  const hash = createHash("sha256").update(JSON.stringify([manifest, code, sourceMap]));
  return hash.digest("hex").slice(0, 24);
}
