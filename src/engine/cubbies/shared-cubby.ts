/**
 * A cubby of a user or of a whole agent. It belongs to no branch, so with several nodes it may be
 * on another one than its caller. Each write is committed by itself.
 */
import type { PageChange } from "../../protocol/sql.js";
import type { SharedCubbyWrite, Store } from "../../store/store.js";
import { NEW_CUBBY } from "../log/ledger.js";
import type { CubbyState } from "../log/records.js";
import { Refusal } from "../refusal.js";
import {
  Cubby,
  type Done,
  type LoadStep,
  type SqlTask,
  cacheName,
  decodePages,
  pageSteps,
} from "./cubby.js";

type Receipt = NonNullable<SharedCubbyWrite["receipt"]>;

export interface SharedTask extends SqlTask {
  /** Without it, the call may only read. */
  receipt?: Omit<Receipt, "result">;
}

export class SharedCubby extends Cubby<SharedTask> {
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

  protected async execute(task: SharedTask, state: CubbyState): Promise<Done | undefined> {
    if (!task.receipt) return this.runStatements(task, state, true);
    const { change, ...reply } = (await this.runStatements(task, state, false))!;
    if (change) await this.#save(state, change, { ...task.receipt, result: JSON.stringify(reply) });
    return reply;
  }

  /** After a failure it may have been stored. A replay can tell, by the receipt; the agent cannot. */
  async #save(state: CubbyState, change: PageChange | undefined, receipt?: Receipt): Promise<void> {
    const { version, pageCount } = change ?? state;
    const isStored = await this.store
      .writeSharedCubby({
        name: this.name,
        userId: this.userId,
        expected: this.#stored,
        state: JSON.stringify({ ...state, version, pageCount }),
        pages: await decodePages(change?.pages),
        receipt,
      })
      .catch((cause: unknown) => {
        throw new Refusal("Unavailable", "The cubby could not be saved.", { cause });
      });
    if (!isStored) throw new Refusal("Unavailable", "Another writer has taken over.");
  }
}
