/** The machinery behind a `TestAgent`: a world, one session in it, and a record of what happened. */
import { mapStack } from "../build/stack.js";
import { ClientToolRegistry } from "../client/tools/registry.js";
import { BundleLoadError } from "../engine/agents/deployments.js";
import type { Address } from "../engine/conversations.js";
import type { Engine } from "../engine/engine.js";
import type { Ledger } from "../engine/log/ledger.js";
import { Refusal } from "../engine/refusal.js";
import { MAIN_BRANCH } from "../engine/sessions.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import { type SentRequest, standInFetch } from "./fetch-stand-in.js";
import { LifecycleRecorder } from "./lifecycle-recorder.js";
import type { LocalAgent } from "./local-executor.js";
import type { TestAgentOptions } from "./options.js";
import { type ToolRequest, Viewer } from "./viewer.js";
import { type CommitFate, World } from "./world.js";

const DEFAULT_START = Date.UTC(2030, 0, 1);
const SKIP_WAITS_UNDER_MS = 1000;
/** A turn that polls for ever must still come to rest. */
const MAX_SKIPPED_MS = 60_000;

export class Harness {
  readonly address: Address;
  readonly viewer: Viewer;
  readonly recorder = new LifecycleRecorder();
  readonly fetches: SentRequest[] = [];
  readonly logs: { level: LogLevel; text: string }[] = [];
  readonly toolCalls: ToolRequest[] = [];
  world!: World;
  /** As of the last time the world settled. */
  ledger!: Ledger;

  readonly #tools = new ClientToolRegistry();

  private constructor(
    agent: LocalAgent,
    private readonly options: TestAgentOptions,
  ) {
    const { id: sessionId = "test-session", userId = "test-user" } = options.session ?? {};
    const agentId = agent.bundle.manifest.id;
    const caller = { kind: "user" as const, id: userId, claims: {} };
    this.address = {
      principal: { caller, isOperator: false },
      agentId,
      sessionId,
      branchId: MAIN_BRANCH,
    };
    for (const [name, handler] of Object.entries(options.tools ?? {})) {
      this.#tools.register(name, handler);
    }
    const tools = new Set(this.#tools.names);
    this.viewer = new Viewer(agentId, "test-client", tools, (request) => this.#runTool(request));
  }

  static async start(
    agent: LocalAgent,
    options: TestAgentOptions,
    fateOf?: () => CommitFate,
  ): Promise<Harness> {
    const harness = new Harness(agent, options);
    const world = (harness.world = await World.create({
      agents: [agent],
      now: Number(options.now ?? DEFAULT_START),
      seed: String(options.seed ?? ""),
      fetch: standInFetch(options.fetch, harness.fetches, () => harness.world),
      report: ({ level, text, bundle }) => {
        harness.logs.push({ level, text: bundle?.sourceMap ? mapStack(text, bundle) : text });
      },
      wiretap: (message) => harness.recorder.see(message),
      fateOf,
      onStart: () => harness.#connect(),
    }));
    try {
      await world.start();
      await harness.settle();
    } catch (error) {
      await world.close();
      if (error instanceof BundleLoadError) error.stack = error.detail.stack ?? error.stack;
      throw error;
    }
    return harness;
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
    const { world, viewer } = this;
    const { skipWaitsUnderMs = SKIP_WAITS_UNDER_MS } = this.options;
    const giveUpAt = world.time.now + MAX_SKIPPED_MS;
    await world.settle();
    while (viewer.conversation.status === "running" && world.time.now < giveUpAt) {
      const wait = world.time.nextTime(world.agentClock) - world.time.now;
      if (wait >= skipWaitsUnderMs) break;
      await world.advance(wait);
    }
    const { sessionId, branchId } = this.address;
    const branch = await this.#withRetries(({ branches }) => branches.load(sessionId, branchId));
    this.ledger = branch!.log.ledger;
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

  async #connect(): Promise<void> {
    const { sessions, conversations } = this.world.engine;
    const { principal, sessionId } = this.address;
    await sessions.createIfNew(principal, sessionId, this.options.session?.metadata);
    await conversations.subscribe(this.address, this.viewer, this.viewer.cursor);
  }

  #runTool(request: ToolRequest): void {
    this.toolCalls.push(request);
    void this.#tools
      .handleInvoke(request)
      .finally(this.world.holdFor())
      .then((response) =>
        this.#withRetries(({ conversations }) => conversations.respond(this.address, response)),
      )
      // Only closing the harness can stop the answer, and then nobody waits for it.
      .catch(() => {});
  }
}
