/**
 * A bulky append's blobs, pages and long texts are staged: written ahead of it, a step in each transaction, where
 * no read finds them. Its commit then only adopts them. Without that commit, they are garbage.
 */
import { isWellFormed } from "../appends.js";
import { isBulky } from "../bulk.js";
import type { Append, Checkpoint } from "../store.js";
import { inSteps } from "../stored-page.js";
import { type StagedAppend, writeAppends } from "./appends.js";
import { addUnnamedBlob, nameBlob, partsOf, putBlobPart, removeBlob } from "./blobs.js";
import type { Branch } from "./branches.js";
import { adoptStagedPages, beginStagingPages, putCheckpoint } from "./checkpoints.js";
import type { Core } from "./core.js";
import { quote } from "./driver.js";
import { withStubs } from "./long-texts.js";
import { STEP_BYTES } from "./steps.js";

export async function commitInSteps(core: Core, appends: Append[]): Promise<string[]> {
  const stagings: Staging[] = [];
  try {
    const staged: StagedAppend[] = [];
    for (const append of appends) {
      const branch = core.tables.branches.claimed(append.key, append.epoch);
      const isStaged = branch && isBulky(append) && isWellFormed(append);
      const staging = isStaged ? new Staging(core, branch, append) : undefined;
      if (staging) stagings.push(staging);
      staged.push(staging ? await staging.write() : append);
    }
    return await core.writes.now((afterCommit) =>
      writeAppends(core.tables, core.tail, staged, afterCommit),
    );
  } finally {
    for (const staging of stagings) staging.end();
    void core.purge();
  }
}

class Staging {
  readonly #blobs: { id: string; ref: number }[] = [];
  readonly #step: (() => void)[] = [];
  #stepBytes = 0;
  #isAdopted = false;

  constructor(
    private readonly core: Core,
    private readonly branch: Branch,
    private readonly append: Append,
  ) {
    core.staging.set(branch, append.epoch);
  }

  /** Resolves with what is left of the append. */
  async write(): Promise<StagedAppend> {
    const { append, texts } = withStubs(this.append);
    const { blobs = [], checkpoints = [], ...rest } = append;
    for (const [id, bytes] of blobs) await this.#writeBlob(quote(id), bytes);
    for (const [id, text] of texts) await this.#writeBlob(id, Buffer.from(text));
    // Pages up to the head are in use, so they can change only in the commit itself.
    const isAhead = ({ position }: Checkpoint): boolean => position > rest.start.position;
    for (const checkpoint of checkpoints.filter(isAhead)) await this.#writePages(checkpoint);
    await this.#takeStep();
    return {
      ...rest,
      checkpoints: checkpoints.filter((checkpoint) => !isAhead(checkpoint)),
      adopt: (afterCommit) => {
        const { database } = this.core.tables;
        // A snapshot replaces an earlier one at its position.
        for (const [id] of texts) removeBlob(database, this.branch.ref, id);
        for (const { id, ref } of this.#blobs) nameBlob(database, ref, id);
        adoptStagedPages(database, this.branch.ref);
        afterCommit(() => (this.#isAdopted = true));
      },
    };
  }

  /** A failure ends the claim, so that the log cannot grow over pages that are yet to be collected. */
  end(): void {
    const { core, branch, append } = this;
    if (core.staging.get(branch) === append.epoch) core.staging.delete(branch);
    if (!this.#isAdopted && this.#isClaimed) core.tables.branches.release(branch);
  }

  get #isClaimed(): boolean {
    return this.branch.epoch === this.append.epoch;
  }

  async #writeBlob(id: string, bytes: Uint8Array): Promise<void> {
    const { database } = this.core.tables;
    const { ref: branchRef } = this.branch;
    const blob = { id, ref: 0 };
    this.#blobs.push(blob);
    await this.#add(0, () => (blob.ref = addUnnamedBlob(database, branchRef, bytes.length)));
    for (const [part, some] of partsOf(bytes)) {
      await this.#add(some.length, () => putBlobPart(database, branchRef, blob.ref, part, some));
    }
  }

  async #writePages(checkpoint: Checkpoint): Promise<void> {
    const { database } = this.core.tables;
    const { ref } = this.branch;
    await this.#add(0, () => beginStagingPages(database, ref, this.append.start.position));
    for (const pages of inSteps(checkpoint.pages)) {
      await this.#add(STEP_BYTES, () => putCheckpoint(database, ref, { ...checkpoint, pages }));
    }
  }

  async #add(bytes: number, write: () => void): Promise<void> {
    this.#step.push(write);
    this.#stepBytes += bytes;
    if (this.#stepBytes >= STEP_BYTES) await this.#takeStep();
  }

  /** Once the claim is lost it writes nothing, and the commit will be refused. */
  async #takeStep(): Promise<void> {
    const writes = this.#step.splice(0);
    this.#stepBytes = 0;
    await this.core.write(() => this.#isClaimed && writes.forEach((write) => write()));
  }
}
