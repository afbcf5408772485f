/** What all cubbies share: a SQL host for each agent, and the record of applied migrations. */
import type { AgentManifest, CubbyManifest } from "../../protocol/manifest.js";
import type { SqlHosts, StatementResult } from "../../protocol/sql.js";
import type { Store } from "../../store/store.js";
import { AgentHost } from "./agent-host.js";
import { fingerprintsOf, pendingMigrations } from "./migrations.js";
import { SharedCubby, type SharedTask } from "./shared-cubby.js";

export type CubbyAgent = Pick<AgentManifest, "id" | "limits">;

/** Plain data, so that it can be sent to the node that has the cubby. */
export interface SharedCall extends Omit<SharedTask, "cubbies" | "performance"> {
  name: string;
  userId: string | undefined;
}

export class Cubbies {
  /** The shared cubbies that have calls in hand. */
  readonly #shared = new Map<string, SharedCubby>();
  readonly #hosts = new Map<string, AgentHost>();
  readonly #noted = new WeakSet<CubbyManifest>();

  constructor(
    private readonly store: Store,
    private readonly hosts: SqlHosts,
  ) {}

  hostFor({ id, limits }: CubbyAgent): AgentHost {
    let host = this.#hosts.get(id);
    if (!host) this.#hosts.set(id, (host = new AgentHost(this.hosts, limits)));
    return host;
  }

  /** Resolves with nothing if the call has no receipt, and would have written. */
  runShared({ name, userId, ...task }: SharedCall): Promise<StatementResult[] | undefined> {
    let cubby = this.#shared.get(name);
    if (!cubby) {
      cubby = new SharedCubby(this.store, name, userId, () => this.#shared.delete(name));
      this.#shared.set(name, cubby);
    }
    return cubby.run({ ...task, cubbies: this });
  }

  /** Throws if a migration that some cubby has applied was edited. */
  async checkMigrations({ id, cubbies }: AgentManifest): Promise<void> {
    const applied = new Map(await this.store.listValues({ prefix: appliedName(id, "") }));
    for (const cubby of cubbies) {
      pendingMigrations(
        cubby,
        JSON.parse(applied.get(appliedName(id, cubby.alias)) ?? "[]") as string[],
      );
    }
  }

  async noteApplied(agentId: string, cubby: CubbyManifest): Promise<void> {
    if (this.#noted.has(cubby)) return;
    const declared = fingerprintsOf(cubby);
    await this.store.updateValue({ name: appliedName(agentId, cubby.alias) }, (stored) => {
      const isLonger = declared.length > (JSON.parse(stored ?? "[]") as string[]).length;
      return isLonger ? JSON.stringify(declared) : stored;
    });
    this.#noted.add(cubby);
  }

  /** The latest deploy's limits hold for turns on earlier code too. */
  adoptLimits(manifest: AgentManifest): void {
    this.hostFor(manifest).adoptLimits(manifest.limits);
  }

  /** Removes every cached copy of a deleted branch's or user's cubbies. */
  async discard(group: string): Promise<void> {
    await this.hosts.removeCache(group);
    for (const host of this.#hosts.values()) host.discard(group);
  }

  flush(): void {
    for (const host of this.#hosts.values()) host.flush();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#hosts.values()].map((host) => host.close()));
  }

  kill(): void {
    for (const host of this.#hosts.values()) host.kill();
  }
}

function appliedName(agentId: string, alias: string): string {
  return `migrations/${agentId}/${alias}`;
}
