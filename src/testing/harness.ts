/** The machinery that a test's `TestAgent`s share: a world, and a record of what happened in it. */
import { mapStack } from "../build/stack.js";
import { ClientToolRegistry } from "../client/tools/registry.js";
import { BundleLoadError } from "../engine/agents/deployments.js";
import type { Address } from "../engine/conversations.js";
import type { Engine } from "../engine/engine.js";
import type { Ledger } from "../engine/log/ledger.js";
import { SYSTEM } from "../engine/principal.js";
import { Refusal } from "../engine/refusal.js";
import { MAIN_BRANCH } from "../engine/sessions.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { JsonObject } from "../protocol/json.js";
import { type SentRequest, standInFetch } from "./fetch-stand-in.js";
import { LifecycleRecorder } from "./lifecycle-recorder.js";
import type { LocalAgent } from "./local-executor.js";
import { ScriptedModels } from "./models/scripted-models.js";
import type { SessionOptions, TestAgentOptions } from "./options.js";
import { type ToolRequest, Viewer } from "./viewer.js";
import { type CommitFate, World } from "./world.js";

const DEFAULT_START = Date.UTC(2030, 0, 1);
const SKIP_WAITS_UNDER_MS = 1000;
/** A turn that polls for ever must still come to rest. */
const MAX_SKIPPED_MS = 60_000;

/** One agent on one branch, as a client has it open. */
export interface Tab {
  address: Address;
  viewer: Viewer;
  /** As of the last time the world settled. */
  ledger?: Ledger;
}

export class Harness {
  readonly tabs: Tab[] = [];
  readonly recorder = new LifecycleRecorder();
  readonly fetches: SentRequest[] = [];
  readonly logs: { level: LogLevel; text: string }[] = [];
  readonly toolCalls: ToolRequest[] = [];
  readonly models: ScriptedModels;
  world!: World;

  readonly #tools = new ClientToolRegistry();
  #idCount = 0;

  private constructor(
    readonly agents: LocalAgent[],
    private readonly options: TestAgentOptions,
  ) {
    this.models = new ScriptedModels(agents, options.models ?? {}, () => this.world);
    for (const [name, handler] of Object.entries(options.tools ?? {})) {
      this.#tools.register(name, handler);
    }
  }

  /** The first of `agents` is the one under test. It gets the first tab. */
  static async start(
    agents: LocalAgent[],
    options: TestAgentOptions,
    fateOf?: () => CommitFate,
  ): Promise<Harness> {
    const harness = new Harness(agents, options);
    const world = (harness.world = await World.create({
      agents,
      now: Number(options.now ?? DEFAULT_START),
      seed: String(options.seed ?? ""),
      fetch: standInFetch(options.fetch, harness.fetches, () => harness.world),
      providers: harness.models,
      sandboxFolders: options.sandboxFolders,
      report: ({ level, text, bundle }) => {
        harness.logs.push({ level, text: bundle?.sourceMap ? mapStack(text, bundle) : text });
      },
      wiretap: (message) => harness.recorder.see(message),
      fateOf,
      onStart: async () => {
        harness.models.onServerStart();
        for (const tab of harness.tabs) await harness.#connect(tab);
      },
    }));
    try {
      await world.start();
      const agentId = agents[0]!.bundle.manifest.id;
      if (options.settings) await harness.configure(agentId, options.settings);
      await harness.openSession(agentId, options.session ?? {});
    } catch (error) {
      await world.close();
      if (error instanceof BundleLoadError) error.stack = error.detail.stack ?? error.stack;
      throw error;
    }
    return harness;
  }

  /** Ids that sort in order, and are the same in each run of a scenario. */
  nextId(prefix: string): string {
    return `${prefix}-${String(++this.#idCount).padStart(9, "0")}`;
  }

  async configure(agentId: string, values: Record<string, unknown>): Promise<void> {
    const patch = JSON.parse(JSON.stringify(values)) as JsonObject;
    await this.act(({ configuration }) =>
      configuration.change({ principal: SYSTEM, agentId }, patch),
    );
  }

  async openSession(agentId: string, session: SessionOptions): Promise<Tab> {
    const { userId = "test-user", metadata } = session;
    const sessionId =
      session.id ?? (this.tabs.length === 0 ? "test-session" : this.nextId("session"));
    const principal = {
      caller: { kind: "user" as const, id: userId, claims: {} },
      isOperator: false,
    };
    await this.act(({ sessions }) => sessions.createIfNew(principal, sessionId, metadata));
    return this.openTab({ principal, agentId, sessionId, branchId: MAIN_BRANCH });
  }

  async openTab(address: Address): Promise<Tab> {
    const tools = new Set(this.#tools.names);
    const viewer = new Viewer(address.agentId, this.nextId("client"), tools, (request) =>
      this.#runTool(address, request),
    );
    const tab = { address, viewer };
    await this.act(async () => {
      await this.#connect(tab);
      this.tabs.push(tab);
    });
    return tab;
  }

  /** Does something as a client would, again after a crash, and then lets the world settle. */
  async act<Result>(action: (engine: Engine) => Promise<Result>): Promise<Result> {
    const acting = this.#withRetries(action);
    const isDone = acting.then(
      () => true,
      () => true,
    );
    do await this.world.settle();
    while (!(await Promise.race([isDone, Promise.resolve(false)])));
    await this.settle();
    return acting;
  }

  async settle(): Promise<void> {
    const { world, tabs } = this;
    const { skipWaitsUnderMs = SKIP_WAITS_UNDER_MS } = this.options;
    const giveUpAt = world.time.now + MAX_SKIPPED_MS;
    const isRunning = ({ viewer }: Tab): boolean => viewer.conversation.status === "running";
    await world.settle();
    while (tabs.some(isRunning) && world.time.now < giveUpAt) {
      const wait = world.time.nextTime(world.agentClock) - world.time.now;
      const untilRetry = this.models.msToNextRetry;
      if (wait < skipWaitsUnderMs) await world.advance(wait);
      else if (untilRetry < Infinity) await world.advance(untilRetry);
      else break;
    }
    for (const tab of tabs) {
      const { sessionId, branchId } = tab.address;
      const branch = await this.#withRetries(({ branches }) => branches.load(sessionId, branchId));
      tab.ledger = branch?.log.ledger;
    }
    this.models.throwIfFaulted();
  }

  async #withRetries<Result>(action: (engine: Engine) => Promise<Result>): Promise<Result> {
    for (;;) {
      await this.world.ready();
      const { engine } = this.world;
      try {
        return await action(engine);
      } catch (error) {
        await this.world.ready();
        const wasCutOff = engine !== this.world.engine;
        if (!wasCutOff || (error instanceof Refusal && error.code !== "Unavailable")) throw error;
      }
    }
  }

  async #connect({ address, viewer }: Tab): Promise<void> {
    await this.world.engine.conversations.subscribe(address, viewer, viewer.cursor);
  }

  #runTool(address: Address, request: ToolRequest): void {
    this.toolCalls.push(request);
    void this.#tools
      .handleInvoke(request)
      .finally(this.world.holdFor())
      .then((response) =>
        this.#withRetries(({ conversations }) => conversations.respond(address, response)),
      )
      // Only closing the harness can stop the answer, and then nobody waits for it.
      .catch(() => {});
  }
}
