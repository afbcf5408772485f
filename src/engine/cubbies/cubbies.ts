/** What all cubbies share: a SQL host for each agent, and the record of applied migrations. */
import { createHash } from "node:crypto";
import type { AgentManifest, CubbyManifest } from "../../protocol/manifest.js";
import type { SqlHost, SqlHosts, SqlLimits } from "../../protocol/sql.js";
import type { Store } from "../../store/store.js";
import type { Cubby } from "./cubby.js";
import { fingerprintsOf, pendingMigrations } from "./migrations.js";

interface HostEntry {
  limits: string;
  host: SqlHost;
}

export function cacheName(name: string): string {
  return createHash("sha256").update(name).digest("hex").slice(0, 24);
}

export class Cubbies {
  /** The shared cubbies that have calls in hand. */
  readonly shared = new Map<string, Cubby>();
  readonly #hosts = new Map<string, HostEntry>();
  readonly #noted = new WeakSet<CubbyManifest>();
  #isKilled = false;

  constructor(
    private readonly store: Store,
    private readonly hosts: SqlHosts,
  ) {}

  hostFor({ id, limits }: AgentManifest): SqlHost {
    if (this.#isKilled) throw new Error("The server has stopped.");
    const entry = this.#hosts.get(id) ?? {
      limits: limitsText(limits),
      host: this.hosts.start(limits),
    };
    this.#hosts.set(id, entry);
    return entry.host;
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

  /** A host keeps the limits that it was started with, so new ones need a new host. */
  adoptLimits({ id, limits }: AgentManifest): void {
    const entry = this.#hosts.get(id);
    if (!entry || entry.limits === limitsText(limits)) return;
    const closed = entry.host.close();
    const next = this.hosts.start(limits);
    this.#hosts.set(id, {
      limits: limitsText(limits),
      host: {
        request: (request) => closed.then(() => next.request(request)),
        flush: () => next.flush(),
        close: () => closed.then(() => next.close()),
        kill: () => [entry.host, next].forEach((host) => host.kill()),
      },
    });
  }

  /** Removes every cached copy of a deleted branch's or user's cubbies. */
  async discard(group: string): Promise<void> {
    await this.hosts.removeCache(group);
    for (const { host } of this.#hosts.values()) void host.request({ kind: "discard", group });
  }

  flush(): void {
    for (const { host } of this.#hosts.values()) host.flush();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#hosts.values()].map(({ host }) => host.close()));
  }

  kill(): void {
    this.#isKilled = true;
    for (const { host } of this.#hosts.values()) host.kill();
  }
}

function appliedName(agentId: string, alias: string): string {
  return `migrations/${agentId}/${alias}`;
}

function limitsText({ cubbyBytes, queryResultBytes, queryTimeoutMs }: SqlLimits): string {
  return `${cubbyBytes} ${queryResultBytes} ${queryTimeoutMs}`;
}
