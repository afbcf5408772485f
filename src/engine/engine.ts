/** The engine: everything that Dormer does, over a store and a way to start executors. */
import { randomUUID } from "node:crypto";
import type { Fetch } from "../effects/fetch.js";
import type { ModelProviders } from "../effects/models/providers.js";
import type { Clock } from "../protocol/clock.js";
import type { StartExecutor } from "../protocol/executor-messages.js";
import { flat } from "../protocol/flat.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { AgentSummary } from "../protocol/resources.js";
import type { SandboxHost } from "../protocol/sandbox.js";
import type { SqlHosts } from "../protocol/sql.js";
import type { Store } from "../store/store.js";
import { type BundleDefinition, Definitions } from "./agents/definitions.js";
import { Deployments } from "./agents/deployments.js";
import { ExecutorPool } from "./agents/executor-pool.js";
import { Releases } from "./agents/releases.js";
import { Branches } from "./branches.js";
import { ConfigStore } from "./config/config-store.js";
import { Configuration } from "./config/configuration.js";
import { Vault } from "./config/vault.js";
import { Contents } from "./contents.js";
import { Conversations } from "./conversations.js";
import { Cubbies } from "./cubbies/cubbies.js";
import { Evals } from "./evals/evals.js";
import { Branching } from "./forks/branching.js";
import { Feeds } from "./live/feeds.js";
import { Committer } from "./log/committer.js";
import { Metering } from "./models/metering.js";
import { shuttingDown } from "./refusal.js";
import { ReviewDesk } from "./review-desk.js";
import { SandboxBrowser } from "./sandboxes/browser.js";
import type { LogEntry, Services } from "./services.js";
import { Sessions } from "./sessions.js";
import { Users } from "./users/users.js";

export interface EngineOptions {
  store: Store;
  clock: Clock;
  startExecutor: StartExecutor;
  sqlHosts: SqlHosts;
  sandboxHost: SandboxHost;
  /** The key to stored secrets and signed links follows from it. */
  secret: string;
  /** Why no secret may be stored, if none may. */
  sealingRefusal?: string;
  observer?: Services["observer"];
  /** Both are given by a server that is one of several nodes. */
  feeds?: Feeds;
  keepSession?: Services["keepSession"];
  fetch: Fetch;
  providers: ModelProviders;
  bundleDefinition: BundleDefinition;
  report: (entry: LogEntry) => void;
  /** The secret from which a handler's random values follow. */
  newSeed?: Services["newSeed"];
}

export class Engine {
  readonly sessions: Sessions;
  readonly conversations: Conversations;
  readonly branching: Branching;
  readonly contents: Contents;
  readonly sandboxes: SandboxBrowser;
  readonly configuration: Configuration;
  readonly services: Services;
  readonly branches: Branches;
  readonly releases: Releases;
  readonly users: Users;
  readonly definitions: Definitions;
  readonly evals: Evals;
  readonly reviews: ReviewDesk;

  constructor(options: EngineOptions) {
    const { store, clock, fetch, report, newSeed = () => flat("seed ", randomUUID()) } = options;
    const executors = new ExecutorPool(options.startExecutor, clock);
    const cubbies = new Cubbies(store, options.sqlHosts);
    const vault = new Vault(options.secret, options.sealingRefusal);
    const config = new ConfigStore(store, vault);
    const flushProcesses = (): void => {
      executors.flush();
      cubbies.flush();
    };
    this.services = {
      cubbies,
      sandboxHost: options.sandboxHost,
      vault,
      providers: options.providers,
      metering: new Metering(store),
      config,
      store,
      clock,
      fetch,
      report,
      newSeed,
      executors,
      committer: new Committer(store, clock, flushProcesses, options.observer),
      observer: options.observer,
      deployments: new Deployments(store, config),
      feeds: options.feeds ?? new Feeds(),
      keepSession: options.keepSession,
      generation: randomUUID().slice(-12),
    };
    this.branches = new Branches(this.services);
    this.releases = new Releases(this.services, this.branches);
    this.sessions = new Sessions(this.services, this.branches);
    this.definitions = new Definitions(this, options.bundleDefinition);
    this.evals = new Evals(this.services, this.sessions);
    this.reviews = new ReviewDesk(this.services, this.branches);
    this.users = new Users(this.services, this.branches, this.sessions);
    this.conversations = new Conversations(this.services, this.branches, this.sessions);
    this.configuration = new Configuration(this.services, this.branches, this.sessions);
    this.branching = new Branching(this.services, this.branches, this.sessions);
    this.contents = new Contents(this.services, this.branches, this.sessions, this.branching);
    this.sandboxes = new SandboxBrowser(this.sessions);
  }

  /** Stores a version and makes it current, also after a restart. */
  async deploy(
    bundle: AgentBundle,
    { definition }: { definition?: unknown } = {},
  ): Promise<AgentSummary> {
    return (await this.releases.deploy(bundle, definition)).agent;
  }

  remove(agentId: string): Promise<void> {
    return this.releases.remove(agentId);
  }

  /** What an agent with no code was deployed with. */
  definitionOf(agentId: string): unknown {
    return this.releases.definitionOf(agentId);
  }

  /** Brings back the deployed agents, and resumes what was going on. Load any folders first. */
  async start(): Promise<void> {
    await this.services.metering.load();
    await this.releases.start();
    void this.branches.wakeDue();
  }

  /** Takes up the deploys, config, prices and budgets that another node has stored. */
  async refresh(): Promise<void> {
    await this.services.metering.load();
    await this.configuration.refresh();
    await this.releases.refresh();
  }

  agents(): AgentSummary[] {
    return this.services.deployments.all().map(({ manifest }) => this.agent(manifest.id));
  }

  agent(agentId: string): AgentSummary {
    const deployment = this.services.deployments.require(agentId);
    return this.definitions.label(this.releases.summaryOf(deployment));
  }

  /** Gives running turns and shutdown hooks `graceMs` to end. The store is left open. */
  async close(graceMs: number): Promise<void> {
    await this.branches.windDown(graceMs);
    this.branches.close();
    await this.services.cubbies.close();
    await this.services.sandboxHost.close();
    this.halt();
  }

  /** Stops at once, as a crash would. */
  halt(): void {
    const { executors, cubbies, feeds, committer } = this.services;
    this.branches.close();
    executors.close();
    cubbies.kill();
    committer.close();
    feeds.closeAll(shuttingDown());
  }
}
