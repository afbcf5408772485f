/**
 * A cubby that belongs to one branch. Each write's changed bytes go into the branch's log, in the
 * commit that holds its result, so it forks with the log and no write is ever half remembered.
 */
import type { PageChange, SqlHost, SqlReply, SqlRequest } from "../../protocol/sql.js";
import type { Page } from "../../store/store.js";
import type { Branch } from "../branch.js";
import { NEW_CUBBY } from "../log/ledger.js";
import type { CubbyState, PrivateRecord } from "../log/records.js";
import {
  Cubby,
  type Done,
  type LoadStep,
  type SqlPerformance,
  type SqlTask,
  cacheName,
  decodePages,
  pageSteps,
} from "./cubby.js";

/** A rebuild reads the log from the first diff to the last, so they must not drift far apart. */
const MAX_DIFF_SPAN = 20_000;

export type BranchTask = SqlTask & { performance: SqlPerformance };

export class BranchCubby extends Cubby<BranchTask> {
  constructor(
    private readonly branch: Branch,
    private readonly name: string,
    fileName: string,
  ) {
    super({ group: branch.log.key, name: cacheName(fileName) });
  }

  protected readState(): CubbyState {
    return this.branch.log.ledger.cubbies.get(this.name) ?? NEW_CUBBY;
  }

  /** A branch that was reloaded or deleted must leave the file to its successor, or gone. */
  protected override send(host: SqlHost, request: SqlRequest): Promise<SqlReply> {
    this.branch.log.requireOpen();
    return super.send(host, request);
  }

  protected wantsCheckpoint({ diffsFrom }: CubbyState): boolean {
    return diffsFrom !== null && this.branch.log.head.position - diffsFrom > MAX_DIFF_SPAN;
  }

  protected async *loadSteps(state: CubbyState): AsyncIterable<LoadStep> {
    const { log, services } = this.branch;
    await log.flushed();
    for (const { key, start, end } of log.reader.stretches) {
      if (start.position >= state.checkpointAt) break;
      const position = Math.min(end.position, state.checkpointAt);
      yield* pageSteps((after, limit) =>
        services.store.readPages(key, this.name, position, after, limit),
      );
    }
    if (state.diffsFrom === null) return;
    const prefix = `["cubby",${JSON.stringify(this.name)},`;
    for await (const page of log.reader.forward(state.diffsFrom, state.diffsTo)) {
      const records = page.filter((line) => line.startsWith(prefix));
      const parsed = records.map(
        (line) => JSON.parse(line) as Extract<PrivateRecord, { 0: "cubby" }>,
      );
      const diffs = parsed.flatMap((record) => record[3] ?? []);
      if (diffs.length > 0) yield { diffs };
    }
  }

  protected async saveMigration(
    state: CubbyState,
    change: PageChange | undefined,
    migrations: string[],
  ): Promise<void> {
    if (change) this.#save(state, change, await decodePages(change.pages));
    this.branch.log.append(["cubby", this.name, { migrations }]);
  }

  protected async execute(task: BranchTask, state: CubbyState): Promise<Done> {
    const { performance } = task;
    let reply = await this.runStatements(task, state, !performance.mayWrite);
    if (!reply) {
      performance.checkWrite();
      reply = (await this.runStatements(task, state, false))!;
    }
    const { change } = reply;
    if (change) {
      this.#save(state, change, change.pages ? await decodePages(change.pages) : []);
      performance.noteWrite();
    }
    return reply;
  }

  #save({ diffsFrom }: CubbyState, { version, pageCount, diff }: PageChange, pages: Page[]): void {
    const { log } = this.branch;
    const { extras } = log.batch;
    const { position } = log.head;
    if (diff !== undefined) {
      const span = { diffsFrom: diffsFrom ?? position, diffsTo: position + 1 };
      return log.append(["cubby", this.name, { version, pageCount, ...span }, diff]);
    }
    const checkpointAt = position + 1;
    log.append(["cubby", this.name, { version, pageCount, checkpointAt, diffsFrom: null }]);
    (extras.checkpoints ??= []).push({
      cubby: this.name,
      position: checkpointAt,
      pages,
    });
  }
}
