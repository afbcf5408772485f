/** The engine: everything that Dormer does, over a store and a way to start executors. */
import { randomUUID } from "node:crypto";
import type { Fetch } from "../effects/fetch.js";
import type { ModelProviders } from "../effects/models/providers.js";
import type { Clock } from "../protocol/clock.js";
import { describeError } from "../protocol/errors.js";
import type { StartExecutor } from "../protocol/executor-messages.js";
import type { RespondResult } from "../protocol/inputs.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type {
  AgentSummary,
  ListRequestsOptions,
  ReviewDecision,
  ReviewRequest,
} from "../protocol/resources.js";
import type { SqlHosts } from "../protocol/sql.js";
import type { Store } from "../store/store.js";
import { BundleLoadError, type Deployment, Deployments } from "./agents/deployments.js";
import { ExecutorPool } from "./agents/executor-pool.js";
import { Branches } from "./branches.js";
import { ConfigStore } from "./config/config-store.js";
import { Configuration } from "./config/configuration.js";
import { Vault } from "./config/vault.js";
import { Contents } from "./contents.js";
import { Conversations } from "./conversations.js";
import { Cubbies } from "./cubbies/cubbies.js";
import { respondResult } from "./door/decisions.js";
import { Branching } from "./forks/branching.js";
import { Feeds } from "./live/feeds.js";
import { Committer } from "./log/committer.js";
import { Metering } from "./models/metering.js";
import type { Principal } from "./principal.js";
import { shuttingDown } from "./refusal.js";
import type { LogEntry, Services } from "./services.js";
import { Sessions } from "./sessions.js";
import { isoTime } from "./time.js";

export interface EngineOptions {
  store: Store;
  clock: Clock;
  startExecutor: StartExecutor;
  sqlHosts: SqlHosts;
  /** The key to stored secrets and signed links follows from it. */
  secret: string;
  fetch: Fetch;
  providers: ModelProviders;
  report: (entry: LogEntry) => void;
  /** The secret from which a handler's random values follow. */
  newSeed?: Services["newSeed"];
}

export class Engine {
  readonly sessions: Sessions;
  readonly conversations: Conversations;
  readonly branching: Branching;
  readonly contents: Contents;
  readonly configuration: Configuration;
  readonly services: Services;
  readonly branches: Branches;
  #hasStarted = false;

  constructor(options: EngineOptions) {
    const { store, clock, fetch, report, newSeed = () => randomUUID() } = options;
    const executors = new ExecutorPool(options.startExecutor, clock);
    const cubbies = new Cubbies(store, options.sqlHosts);
    const vault = new Vault(options.secret);
    const config = new ConfigStore(store, vault);
    const flushProcesses = (): void => {
      executors.flush();
      cubbies.flush();
    };
    this.services = {
      cubbies,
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
      committer: new Committer(store, clock, flushProcesses),
      deployments: new Deployments(store, executors, clock, config),
      feeds: new Feeds(),
      generation: randomUUID().slice(-12),
    };
    this.branches = new Branches(this.services);
    this.sessions = new Sessions(this.services, this.branches);
    this.conversations = new Conversations(this.services, this.branches, this.sessions);
    this.configuration = new Configuration(this.services, this.branches, this.sessions);
    this.branching = new Branching(this.services, this.branches, this.sessions);
    this.contents = new Contents(this.services, this.branches, this.sessions, this.branching);
  }

  /** Open turns end on the code they began on. Idle instances sleep, and wake on the new code. */
  async deploy(bundle: AgentBundle): Promise<AgentSummary> {
    const { deployments, cubbies } = this.services;
    const { manifest } = bundle;
    await cubbies.checkMigrations(manifest).catch((error: unknown) => {
      const { name, message } = describeError(error);
      throw name === "MigrationError" ? new BundleLoadError(manifest.id, { name, message }) : error;
    });
    const earlier = deployments.find(manifest.id);
    const deployment = await deployments.deploy(bundle);
    cubbies.adoptLimits(manifest);
    for (const branch of this.branches.all()) branch.advance();
    if (!earlier && this.#hasStarted) void this.branches.wakeDue();
    return summaryOf(deployment);
  }

  /** Resumes what was going on when the last server stopped. Deploy the agents first. */
  async start(): Promise<void> {
    const { store, deployments } = this.services;
    await this.services.metering.load();
    await store.pruneBundles(deployments.all().map(({ hash }) => hash));
    this.#hasStarted = true;
    void this.branches.wakeDue();
  }

  agents(): AgentSummary[] {
    return this.services.deployments.all().map(summaryOf);
  }

  agent(agentId: string): AgentSummary {
    return summaryOf(this.services.deployments.require(agentId));
  }

  async listReviews(options: ListRequestsOptions): Promise<ReviewRequest[]> {
    const { role, offset = 0, limit = 50 } = options;
    return this.services.store.listReviews({ role, offset, limit });
  }

  async decideReview(
    principal: Principal,
    id: string,
    decision: ReviewDecision,
  ): Promise<RespondResult> {
    const review = await this.services.store.findReview(id);
    const branch = review && (await this.branches.load(review.sessionId, review.branchId));
    const caller = { ...principal.caller, kind: "operator" as const };
    return branch ? branch.reviews.decide(id, decision, caller) : respondResult("notFound", id);
  }

  /** Gives running turns and shutdown hooks `graceMs` to end. The store is left open. */
  async close(graceMs: number): Promise<void> {
    await this.branches.windDown(graceMs);
    this.branches.close();
    await this.services.cubbies.close();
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

function summaryOf({ manifest: { id, version }, deployedAt }: Deployment): AgentSummary {
  return { id, name: id, version, createdAt: isoTime(deployedAt), updatedAt: isoTime(deployedAt) };
}
