/** A whole server in this process: the real engine and store, on a fake clock, with a plug to pull. */
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setImmediate as nextPass, setTimeout as sleep } from "node:timers/promises";
import { bundleDefinition } from "../build/defined-agent.js";
import type { Fetch } from "../effects/fetch.js";
import { type ModelProviders, createProviders } from "../effects/models/providers.js";
import { Engine } from "../engine/engine.js";
import type { LogEntry } from "../engine/services.js";
import type { Clock } from "../protocol/clock.js";
import type { SandboxHost } from "../protocol/sandbox.js";
import type { SqlHosts } from "../protocol/sql.js";
import { LocalSandboxHost } from "../sandbox/host.js";
import { cachedIn } from "../sql/hosts.js";
import { localSqlHost } from "../sql/index.js";
import { openSqliteStore } from "../store/sqlite/index.js";
import type { Append, Store } from "../store/store.js";
import { replaceGlobals } from "./agent-context.js";
import { FakeClock } from "./fake-clock.js";
import { type LocalAgent, LocalExecutor, type Wiretap } from "./local-executor.js";

/** Nothing in the engine waits for more passes of the event loop than this in a row. */
const QUIET_PASSES = 3;
/** A stand-in that is silent for this long, in real time, counts as one that hangs. */
const STAND_IN_PATIENCE_MS = 1000;

/** What becomes of a commit. An `uncertain` one is stored, but reported as failed. */
export type CommitFate = "stored" | "failed" | "uncertain" | "crashBefore" | "crashAfter";

export interface WorldOptions {
  agents: LocalAgent[];
  now: number;
  seed: string;
  fetch: Fetch;
  providers?: ModelProviders;
  report: (entry: LogEntry) => void;
  sandboxFolders?: string[];
  wiretap?: Wiretap;
  fateOf?: (appends: Append[]) => CommitFate;
  /** Called when a new engine is ready, after a crash too. */
  onStart?: () => Promise<void>;
}

export class World {
  /** The clock of the agents' own timers. */
  readonly agentClock: Clock;
  engine!: Engine;
  executors: LocalExecutor[] = [];
  /** Made when a cubby is first used. */
  cacheFolder: string | undefined;

  readonly #restoreGlobals = replaceGlobals();
  readonly #pending = new Set<Promise<unknown>>();
  /** One for each start. */
  readonly #sandboxHosts: SandboxHost[] = [];
  #engineClock!: Clock;
  #life = { isOver: true };
  #restarting: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #activity = 0;

  private constructor(
    readonly store: Store,
    readonly time: FakeClock,
    private readonly options: WorldOptions,
  ) {
    this.agentClock = this.time.view();
  }

  static async create(options: WorldOptions): Promise<World> {
    const time = new FakeClock(options.now);
    // On real time, the store would group its writes differently from one run to the next.
    const store = await openSqliteStore({ memory: true, clock: time.view() });
    return new World(store, time, options);
  }

  async start(): Promise<void> {
    const { agents, seed, report, fetch, wiretap } = this.options;
    const life = (this.#life = { isOver: false });
    this.#engineClock = this.time.view();
    const engine = (this.engine = new Engine({
      store: this.#storeFor(life),
      clock: this.#engineClock,
      sqlHosts: this.#sqlHosts(),
      sandboxHost: this.#sandboxHost(),
      secret: "a secret for tests",
      providers: this.options.providers ?? createProviders(() => ({})),
      bundleDefinition,
      fetch,
      report,
      newSeed: (about) => `${seed} ${about}`,
      startExecutor: (bundle, listener) => {
        const agent = agents.find(
          (candidate) => candidate.bundle.manifest.id === bundle.manifest.id,
        )!;
        const executor = new LocalExecutor(agent, this.agentClock, listener, (message) => {
          this.#activity++;
          wiretap?.(message);
        });
        this.executors = [...this.executors.filter(({ isStopped }) => !isStopped), executor];
        return executor;
      },
    }));
    for (const { bundle } of agents) await engine.deploy(bundle);
    await this.options.onStart?.();
    await engine.start();
  }

  /** Stops everything at once, and starts again on what the store has. */
  crash(): Promise<void> {
    if (this.#life.isOver) return this.ready();
    this.#halt();
    const restarting: Promise<void> = this.#hold(nextPass().then(() => this.start())).finally(
      () => {
        if (this.#restarting === restarting) this.#restarting = undefined;
      },
    );
    return (this.#restarting = restarting);
  }

  /** Resolves when no restart is under way. */
  async ready(): Promise<void> {
    if (this.#closing) throw new Error("This test agent has been closed.");
    while (this.#restarting) await this.#restarting;
  }

  /** Keeps `settle` waiting for a stand-in, until it calls the result or `ms` of real time pass. */
  holdFor(ms = STAND_IN_PATIENCE_MS): () => void {
    const controller = new AbortController();
    void this.#hold(sleep(ms, undefined, { signal: controller.signal }).catch(() => {}));
    return () => controller.abort();
  }

  /** Resolves when nothing more will happen unless the clock moves or someone acts. */
  async settle(): Promise<void> {
    for (let quiet = 0; quiet < QUIET_PASSES;) {
      const before = this.#activity;
      await nextPass();
      const { committer } = this.engine.services;
      let isBusy = this.#activity !== before || this.executors.some(({ hasWork }) => hasWork);
      if (!isBusy && !committer.isIdle && !this.#life.isOver) {
        committer.hurry();
        isBusy = true;
      }
      isBusy ||= this.time.fireNext(this.time.now);
      if (!isBusy && this.#pending.size > 0) {
        await Promise.race([...this.#pending, sleep(1)]).catch(() => {});
        isBusy = true;
      }
      quiet = isBusy ? 0 : quiet + 1;
    }
  }

  async advance(ms: number): Promise<void> {
    const end = this.time.now + ms;
    do await this.settle();
    while (this.time.fireNext(end));
    this.time.now = end;
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    await this.ready().catch(() => {});
    this.#halt();
    this.#restoreGlobals();
    await Promise.all(this.#sandboxHosts.map((host) => host.close()));
    await this.store.close();
    if (this.cacheFolder) rmSync(this.cacheFolder, { recursive: true, force: true });
  }

  #sqlHosts(): SqlHosts {
    const hosts = (): SqlHosts =>
      cachedIn(
        (this.cacheFolder ??= mkdtempSync(path.join(tmpdir(), "dormer-cubbies-"))),
        localSqlHost,
      );
    return {
      start: (limits) => hosts().start(limits),
      removeCache: async (group) => (this.cacheFolder ? hosts().removeCache(group) : undefined),
    };
  }

  /** Commands are real, and take real time. The world has not settled while one runs. */
  #sandboxHost(): SandboxHost {
    const cacheFolder = path.join(tmpdir(), `dormer-sandboxes-${randomUUID()}`);
    const host = new LocalSandboxHost({
      cacheFolder,
      data: cacheFolder,
      readOnly: this.options.sandboxFolders,
      warn: (text) => this.options.report({ level: "warn", text }),
    });
    this.#sandboxHosts.push(host);
    return {
      run: (job) => this.#hold(host.run(job)),
      discard: (group) => this.#hold(host.discard(group)),
      close: () => host.close(),
    };
  }

  #hold<Result>(work: Promise<Result>): Promise<Result> {
    this.#pending.add(work);
    return work.finally(() => {
      this.#pending.delete(work);
      this.#activity++;
    });
  }

  #halt(): void {
    if (this.#life.isOver) return;
    this.#life.isOver = true;
    // There is none if it refused its options.
    this.engine?.halt();
    this.time.cancelAll(this.#engineClock);
  }

  /** After a crash, whatever the old engine still tries must not reach the store. */
  #storeFor(life: { isOver: boolean }): Store {
    const requireAlive = (): void => {
      this.#activity++;
      if (life.isOver) throw new Error("The server has crashed.");
    };
    return new Proxy(this.store, {
      get: (store, name: keyof Store) => {
        if (name === "release") return store.release.bind(store);
        return async (...args: unknown[]): Promise<unknown> => {
          requireAlive();
          const result: unknown = await (name === "commit"
            ? this.#commit(args[0] as Append[])
            : this.#hold(Reflect.apply(Reflect.get(store, name), store, args) as Promise<unknown>));
          requireAlive();
          return result;
        };
      },
    });
  }

  async #commit(appends: Append[]): Promise<string[]> {
    const fate = this.options.fateOf?.(appends) ?? "stored";
    const isLost = fate === "failed" || fate === "crashBefore";
    const refused = isLost ? [] : await this.store.commit(appends);
    if (fate === "crashBefore" || fate === "crashAfter") void this.crash();
    if (fate !== "stored") throw new Error("The disk failed.");
    return refused;
  }
}
