/**
 * One SQLite database, of which the SQL host holds only a cache. Calls take turns. Before each, the
 * cache is rebuilt if it is not at the stored version, and pending migrations are applied.
 */
import { createHash } from "node:crypto";
import type { SqlCall } from "../../protocol/effects.js";
import { STOPPED, namedError, reviveError } from "../../protocol/errors.js";
import type { CubbyManifest } from "../../protocol/manifest.js";
import type {
  CubbyFile,
  PageChange,
  SqlHost,
  SqlReply,
  SqlRequest,
  WirePage,
} from "../../protocol/sql.js";
import type { Page } from "../../store/store.js";
import type { Branch } from "../branch.js";
import type { Performance } from "../door/performance.js";
import type { CubbyState } from "../log/records.js";
import { fingerprintsOf, pendingMigrations } from "./migrations.js";

/** Hosts die only of other conversations' runaway queries, so this many in a row means trouble. */
const MAX_REBUILDS = 20;
const PAGES_PER_STEP = 256;

export type LoadStep = { pages: WirePage[] } | { diffs: string[] };
export type Done = Extract<SqlReply, { status: "done" }>;
type Exchange = Extract<SqlRequest, { kind: "run" | "migrate" }>;

export interface SqlTask {
  branch: Branch;
  agentId: string;
  call: SqlCall;
  performance: Omit<Performance, "instance" | "turn" | "signal" | "noteStart">;
  declared: CubbyManifest;
  host: SqlHost;
}

export abstract class Cubby {
  #last: Promise<unknown> | undefined;

  constructor(
    protected readonly file: CubbyFile,
    private readonly onIdle?: () => void,
  ) {}

  run(task: SqlTask): Promise<unknown> {
    const start = (): Promise<unknown> => this.#run(task);
    const running = this.#last ? this.#last.then(start, start) : start();
    this.#last = running;
    const release = (): void => {
      if (this.#last !== running) return;
      this.#last = undefined;
      this.onIdle?.();
    };
    running.then(release, release);
    return running;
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
  protected abstract execute(task: SqlTask, state: CubbyState): Promise<Done>;

  protected send(host: SqlHost, request: SqlRequest): Promise<SqlReply> {
    return host.request(request);
  }

  protected runStatements(
    { call, host }: SqlTask,
    state: CubbyState,
    readOnly: boolean,
  ): Promise<Done | undefined> {
    const { statements, wantsRows } = call;
    return this.#exchange(host, state, {
      kind: "run",
      ...this.#onVersion(state),
      statements,
      wantsRows,
      readOnly,
    });
  }

  async #run(task: SqlTask): Promise<unknown> {
    if (task.performance.isAborted) throw reviveError(STOPPED);
    let state = await this.readState();
    if (state.migrations.length > 0 || task.declared.migrations.length > 0) {
      const pending = pendingMigrations(task.declared, state.migrations);
      if (pending.length > 0) state = await this.#migrate(task, state, pending);
    }
    const { results, error } = await this.execute(task, state);
    if (error) throw reviveError(error);
    return results;
  }

  async #migrate(
    { host, declared, branch, agentId }: SqlTask,
    state: CubbyState,
    migrations: CubbyManifest["migrations"],
  ): Promise<CubbyState> {
    const { error, change } = (await this.#exchange(host, state, {
      kind: "migrate",
      ...this.#onVersion(state),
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
    await branch.services.cubbies.noteApplied(agentId, declared);
    await this.saveMigration(state, change, fingerprintsOf(declared));
    return this.readState();
  }

  #onVersion(state: CubbyState): Pick<Exchange, "file" | "version" | "checkpoint"> {
    return { file: this.file, version: state.version, checkpoint: this.wantsCheckpoint(state) };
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
  return createHash("sha256").update(name).digest("hex").slice(0, 24);
}

export function decodePages(pages: WirePage[] = []): Page[] {
  return pages.map(([number, bytes]) => [number, Buffer.from(bytes, "base64")]);
}
