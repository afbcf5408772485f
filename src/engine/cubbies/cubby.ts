/**
 * One SQLite database, of which the SQL host holds only a cache. Calls take turns. Before each, the
 * cache is rebuilt if it is not at the stored version, and pending migrations are applied.
 */
import { createHash } from "node:crypto";
import { setImmediate as otherWork } from "node:timers/promises";
import type { SqlCall } from "../../protocol/effects.js";
import { STOPPED, namedError, reviveError } from "../../protocol/errors.js";
import type { CubbyManifest } from "../../protocol/manifest.js";
import type {
  CubbyFile,
  PageChange,
  SqlHost,
  SqlReply,
  SqlRequest,
  StatementResult,
  WirePage,
} from "../../protocol/sql.js";
import type { Page } from "../../store/store.js";
import { inSteps } from "../../store/stored-page.js";
import type { Performance } from "../door/performance.js";
import type { CubbyState } from "../log/records.js";
import { CallQueue } from "./call-queue.js";
import type { Cubbies, CubbyAgent } from "./cubbies.js";
import { fingerprintsOf, pendingMigrations } from "./migrations.js";

/** Hosts die only of other conversations' runaway queries, so this many in a row means trouble. */
const MAX_REBUILDS = 20;
const PAGES_PER_STEP = 256;

export type LoadStep = { pages: WirePage[] } | { diffs: string[] };
export type Done = Extract<SqlReply, { status: "done" }>;
type Exchange = Extract<SqlRequest, { kind: "run" | "migrate" }>;

export type SqlPerformance = Omit<Performance, "instance" | "turn" | "signal" | "noteStart">;

export interface SqlTask {
  cubbies: Cubbies;
  agent: CubbyAgent;
  declared: CubbyManifest;
  call: SqlCall;
  performance?: SqlPerformance;
  /** An earlier state to read, in place of the present one. */
  asOf?: CubbyState;
}

export abstract class Cubby<Task extends SqlTask> {
  readonly #queue: CallQueue;

  constructor(
    protected readonly file: CubbyFile,
    onIdle?: () => void,
  ) {
    this.#queue = new CallQueue(onIdle);
  }

  /** Resolves with nothing if the task may only read, and would have written. */
  run(task: Task): Promise<StatementResult[] | undefined> {
    return this.#queue.add(() => this.#run(task));
  }

  protected abstract readState(): CubbyState | Promise<CubbyState>;
  /** What a cache is rebuilt from, in order. */
  protected abstract loadSteps(state: CubbyState): AsyncIterable<LoadStep>;
  protected abstract wantsCheckpoint(state: CubbyState): boolean;
  protected abstract saveMigration(
    state: CubbyState,
    change: PageChange | undefined,
    migrations: string[],
  ): Promise<void>;
  /** Runs the task's statements, and stores what they change. */
  protected abstract execute(task: Task, state: CubbyState): Promise<Done | undefined>;

  protected send(host: SqlHost, request: SqlRequest): Promise<SqlReply> {
    return host.request(request);
  }

  protected runStatements(
    { call, cubbies, agent }: SqlTask,
    state: CubbyState,
    readOnly: boolean,
  ): Promise<Done | undefined> {
    const { statements, wantsRows } = call;
    return this.#exchange(cubbies.hostFor(agent), state, {
      kind: "run",
      file: this.file,
      version: state.version,
      checkpoint: this.wantsCheckpoint(state),
      statements,
      wantsRows,
      readOnly,
    });
  }

  async #run(task: Task): Promise<StatementResult[] | undefined> {
    if (task.performance?.isAborted) throw reviveError(STOPPED);
    const reading = task.asOf ?? this.readState();
    let state = reading instanceof Promise ? await reading : reading;
    const pending = pendingMigrations(task.declared, state.migrations);
    if (pending.length > 0) state = await this.#migrate(task, state, pending);
    const done = await this.execute(task, state);
    return done && resultsOf(done);
  }

  async #migrate(
    { cubbies, agent, declared }: SqlTask,
    state: CubbyState,
    migrations: CubbyManifest["migrations"],
  ): Promise<CubbyState> {
    const { error, change } = (await this.#exchange(cubbies.hostFor(agent), state, {
      kind: "migrate",
      file: this.file,
      version: state.version,
      checkpoint: this.wantsCheckpoint(state),
      migrations,
    }))!;
    if (error) {
      const from = declared.migrations[state.migrations.length - 1]?.name ?? "an empty database";
      throw namedError(
        "MigrationError",
        `Migrating the cubby "${declared.alias}" from ${from} to ${migrations.at(-1)!.name} failed, ` +
          `and changed nothing. ${error.message}`,
      );
    }
    await cubbies.noteApplied(agent.id, declared);
    await this.saveMigration(state, change, fingerprintsOf(declared));
    return this.readState();
  }

  /** Resolves with nothing if the request was read-only, and would have written. */
  async #exchange(host: SqlHost, state: CubbyState, request: Exchange): Promise<Done | undefined> {
    for (let rebuilds = 0; rebuilds <= MAX_REBUILDS; rebuilds++) {
      const reply = await this.send(host, request);
      if (reply.status !== "stale") return reply.status === "done" ? reply : undefined;
      await this.#rebuild(host, state);
    }
    throw namedError("SqlError", "The cubby could not be opened: its process keeps being stopped.");
  }

  async #rebuild(host: SqlHost, state: CubbyState): Promise<void> {
    const load = async (step: object): Promise<boolean> => {
      const reply = await this.send(host, { kind: "load", file: this.file, ...step });
      if (reply.status === "done" && reply.error) throw reviveError(reply.error);
      return reply.status === "done";
    };
    let first = true;
    for await (const step of this.loadSteps(state)) {
      if (!(await load({ ...step, first }))) return;
      first = false;
    }
    await load({ first, last: { version: state.version, pageCount: state.pageCount } });
  }
}

export function resultsOf({ results, error }: Done): StatementResult[] | undefined {
  if (error) throw reviveError(error);
  return results;
}

/** Reads pages from the store, a step at a time. */
export async function* pageSteps(
  read: (after: number, limit: number) => Promise<Page[]>,
): AsyncGenerator<LoadStep> {
  for (let after = 0; ;) {
    const pages = await read(after, PAGES_PER_STEP);
    if (pages.length === 0) return;
    after = pages.at(-1)![0];
    yield {
      pages: pages.map(([number, bytes]) => [number, Buffer.from(bytes).toString("base64")]),
    };
  }
}

export function cacheName(name: string): string {
  return createHash("sha256").update(name).digest().toString("hex", 0, 12);
}

export async function decodePages(pages: WirePage[] = []): Promise<Page[]> {
  const decoded: Page[] = [];
  for (const some of inSteps(pages)) {
    if (decoded.length > 0) await otherWork();
    for (const [number, bytes] of some) decoded.push([number, Buffer.from(bytes, "base64")]);
  }
  return decoded;
}
