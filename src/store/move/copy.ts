/** Writes all of one store into another, by the same calls that a server makes. */
import { randomUUID } from "node:crypto";
import { pointAfter } from "../appends.js";
import { Batcher } from "../postgres/batcher.js";
import type { BranchInventory } from "../sqlite/inventory.js";
import type { Append, BranchRow, LogPoint, Store } from "../store.js";
import { branchPieces, inGroups, sharedPages, type BranchPiece } from "./pieces.js";
import type { Source } from "./source.js";
import { ROWS_PER_GROUP, eachOf, sessionGroups, type Progress } from "./steps.js";
import type { Target } from "./target.js";

const CUBBIES_PER_GROUP = 16;

export class Copy {
  readonly #from: Store;
  readonly #to: Store;
  readonly #appends = new Batcher(async (appends: Append[]) => {
    const refused = await this.#to.commit(appends);
    return appends.map(({ key }) => !refused.includes(key));
  });

  constructor(
    private readonly source: Source,
    private readonly target: Target,
  ) {
    this.#from = source.store;
    this.#to = target.store;
  }

  async run(progress: Progress): Promise<void> {
    const { inventory } = this.source;
    const counter = (what: string, table: Parameters<typeof inventory.count>[0]) => {
      const total = inventory.count(table);
      return async (done: number): Promise<void> => {
        await this.target.packed();
        progress(what, done, total);
      };
    };

    await this.#copyValues(undefined);
    await eachOf(
      inGroups(inventory.bundleHashes(), 1),
      counter("bundles", "bundles"),
      async (hash) => this.#to.putBundle(hash, (await this.#from.getBundle(hash))!),
    );
    // Before the sessions, whose receipts name them.
    await eachOf(
      inGroups(inventory.sharedCubbies(), CUBBIES_PER_GROUP),
      counter("shared cubbies", "shared_cubbies"),
      ({ name, userId }) => this.#copySharedCubby(name, userId),
    );
    await eachOf(sessionGroups(this.source), counter("sessions", "sessions"), ({ id }) =>
      this.#copySession(id),
    );
    await eachOf(
      inGroups(inventory.usage(), ROWS_PER_GROUP),
      counter("usage records", "usage"),
      (record) => this.#to.reserveUsage(record.userId, undefined, () => record),
    );
    await eachOf(
      inGroups(inventory.scores(), ROWS_PER_GROUP),
      counter("scores", "scores"),
      (score) => this.#to.addScore(score),
    );
  }

  async #copyValues(sessionId: string | undefined): Promise<void> {
    for (const [name, value] of await this.#from.listValues({ sessionId })) {
      await this.#to.updateValue({ sessionId, name }, () => value);
    }
  }

  async #copySharedCubby(name: string, userId: string | undefined): Promise<void> {
    const state = (await this.#from.getSharedCubby(name))!;
    const cubby = { name, userId, state };
    requireStored(await this.#to.writeSharedCubby({ ...cubby, expected: undefined, pages: [] }));
    for await (const pages of sharedPages(this.#from, name)) {
      requireStored(await this.#to.writeSharedCubby({ ...cubby, expected: state, pages }));
    }
  }

  async #copySession(id: string): Promise<void> {
    const session = (await this.#from.getSession(id))!;
    const branches = await this.#from.listBranches(id);
    // A session is created with a branch, which begins when it does and inherits nothing.
    const [first] = branches;
    const isMainFirst =
      first?.createdAt === session.createdAt && (await this.#startOf(first)).position === 0;
    const main = isMainFirst ? first : { key: randomUUID(), id: "stand-in" };
    requireStored(await this.#to.createSession(session, main));
    if (!isMainFirst) await this.#to.deleteBranches([main.key]);

    await this.#copyValues(id);
    const grants = await this.#from.listGrants(id);
    for (const branch of branches) {
      if (branch !== main) {
        requireStored(
          await this.#to.createBranch({ ...branch, head: await this.#startOf(branch) }),
        );
      } else if (Object.keys(branch.details).length > 0) {
        await this.#to.updateBranch(id, branch.id, () => branch.details);
      }
      await this.#copyBranch(branch, branch === first ? { grants } : {});
    }
  }

  async #startOf(branch: BranchRow): Promise<LogPoint> {
    const [first] = await this.#from.readFrom(branch.key, 0);
    return first?.start ?? branch.head;
  }

  async #copyBranch(branch: BranchRow, last: BranchPiece): Promise<void> {
    const { key } = branch;
    const claim = (await this.#to.claim(branch.sessionId, branch.id))!;
    const { epoch } = claim;
    let start = claim.branch.head;
    const append = async ({ records = [], ...parts }: BranchPiece): Promise<void> => {
      const whole = { ...parts, key, epoch, start, records, summary: branch };
      requireStored(await this.#appends.call(whole));
      start = pointAfter(start, records);
    };

    const listed = this.source.inventory.ofBranch(key);
    for await (const piece of branchPieces(this.#from, key, listed)) await append(piece);
    for await (const toolCalls of inGroups(listed.toolCalls, ROWS_PER_GROUP)) {
      await append({ toolCalls });
    }
    await append({ ...last, journal: { lines: listed.journal } });
    await this.#copyReceipts(key, epoch, listed);
    this.#to.release(key, epoch);
  }

  async #copyReceipts(branchKey: string, epoch: number, listed: BranchInventory): Promise<void> {
    const scopes = new Set<string>();
    for (const { cubby: name, scope, call } of listed.receipts) {
      const state = (await this.#from.getSharedCubby(name))!;
      const result = (await this.#from.findReceipt(name, branchKey, call))!;
      const keepScopes = [...scopes.add(scope)];
      const receipt = { branchKey, epoch, scope, call, result, keepScopes };
      requireStored(
        await this.#to.writeSharedCubby({ name, expected: state, state, pages: [], receipt }),
      );
    }
  }
}

function requireStored(isStored: boolean): void {
  if (isStored) return;
  throw new Error(
    "PostgreSQL refused a write. It may have restarted, or something else wrote to it.",
  );
}
