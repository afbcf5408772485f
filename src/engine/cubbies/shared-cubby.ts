/**
 * A cubby of a user or of a whole agent. A write is committed by itself, after the turn that makes
 * it, and with a receipt: a turn that was cut off finds the receipt instead of writing again.
 */
import { namedError } from "../../protocol/errors.js";
import type { PageChange } from "../../protocol/sql.js";
import type { SharedCubbyWrite, Store } from "../../store/store.js";
import { tagOf } from "../log/journal.js";
import { NEW_CUBBY } from "../log/ledger.js";
import type { CubbyState } from "../log/records.js";
import {
  Cubby,
  type Done,
  type LoadStep,
  type SqlTask,
  cacheName,
  decodePages,
  pageSteps,
} from "./cubby.js";

export class SharedCubby extends Cubby {
  /** As last read, to make sure that a write replaces exactly this. */
  #stored: string | undefined;

  constructor(
    private readonly store: Store,
    private readonly name: string,
    private readonly userId: string | undefined,
    onIdle: () => void,
  ) {
    super({ group: cacheName(name), name: "shared" }, onIdle);
  }

  protected async readState(): Promise<CubbyState> {
    this.#stored = await this.store.getSharedCubby(this.name);
    return this.#stored === undefined ? NEW_CUBBY : (JSON.parse(this.#stored) as CubbyState);
  }

  protected wantsCheckpoint(): boolean {
    return true;
  }

  protected loadSteps(): AsyncIterable<LoadStep> {
    return pageSteps((after, limit) => this.store.readSharedPages(this.name, after, limit));
  }

  protected saveMigration(
    state: CubbyState,
    change: PageChange | undefined,
    migrations: string[],
  ): Promise<void> {
    return this.#save({ ...state, migrations }, change);
  }

  protected async execute(task: SqlTask, state: CubbyState): Promise<Done> {
    const { performance } = task;
    const call = performance.key;
    const { log, turn } = task.branch;
    const earlier = performance.wasCut && (await this.store.findReceipt(this.name, log.key, call));
    if (earlier) return JSON.parse(earlier) as Done;

    const read = await this.runStatements(task, state, true);
    if (read) return read;
    performance.checkWrite();
    performance.noteWrite();
    await log.flushed();

    const { change, ...reply } = (await this.runStatements(task, state, false))!;
    if (!change) return reply;
    // The turn has been reloaded meanwhile, and its replay will make this write.
    log.requireOpen();
    const keepScopes = [turn?.journal.turn.tag, turn?.journal.start?.tag].filter(
      (tag) => tag !== undefined,
    );
    const receipt = {
      branchKey: log.key,
      scope: tagOf(call),
      call,
      result: JSON.stringify(reply),
      keepScopes,
    };
    await this.#save(state, change, receipt).catch((error: unknown) => {
      // It may have been stored after all. A replay can tell, by the receipt; the agent cannot.
      log.failed(error);
      throw error;
    });
    return reply;
  }

  async #save(
    state: CubbyState,
    change: PageChange | undefined,
    receipt?: SharedCubbyWrite["receipt"],
  ): Promise<void> {
    const { version, pageCount } = change ?? state;
    const isStored = await this.store.writeSharedCubby({
      name: this.name,
      userId: this.userId,
      expected: this.#stored,
      state: JSON.stringify({ ...state, version, pageCount }),
      pages: decodePages(change?.pages),
      receipt,
    });
    if (!isStored)
      throw namedError("SqlError", "Another writer changed the cubby at the same time.");
  }
}
