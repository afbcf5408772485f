/** Reads two stores by the calls that a server makes, and throws at the first difference. */
import { isDeepStrictEqual } from "node:util";
import type { UsageRecord } from "../../protocol/usage.js";
import type { BranchRow, Store } from "../store.js";
import { branchPieces, inGroups, sharedPages } from "./pieces.js";
import type { Source } from "./source.js";
import { ROWS_PER_GROUP, eachOf, sessionGroups, type Progress } from "./steps.js";

const USERS_PER_GROUP = 8;

export class Check {
  constructor(
    private readonly source: Source,
    private readonly copy: Store,
  ) {}

  async run(progress: Progress): Promise<void> {
    const { inventory } = this.source;
    await this.#same("the server's values", (store) => store.listValues({}));
    for (const hash of inventory.bundleHashes()) {
      await this.#same(`the bundle ${hash}`, (store) => store.getBundle(hash));
    }
    await this.#same("the open reviews", openReviewIds);
    await this.#same("the tool calls", (store) => store.sumToolCalls({}));
    await this.#same("the totals of scores", scoreTotals);

    const cubbies = inventory.count("shared_cubbies");
    await eachOf(
      inGroups(inventory.sharedCubbies(), USERS_PER_GROUP),
      (done) => progress("shared cubbies", done, cubbies),
      ({ name, userId }) => this.#checkSharedCubby(name, userId),
    );
    const sessions = inventory.count("sessions");
    await eachOf(
      sessionGroups(this.source),
      (done) => progress("sessions", done, sessions),
      ({ id }) => this.#checkSession(id),
    );
    for (const userId of inventory.usersWithUsage()) {
      await this.#samePieces(`the usage of user "${userId}"`, (store) => usagePages(store, userId));
    }
  }

  async #checkSharedCubby(name: string, userId: string | undefined): Promise<void> {
    const what = `the shared cubby "${name}"`;
    await this.#same(what, (store) => store.getSharedCubby(name));
    await this.#samePieces(what, (store) => sharedPages(store, name));
    if (userId === undefined) return;
    await this.#same(what, async (store) => (await store.listUserCubbies(userId)).includes(name));
  }

  async #checkSession(id: string): Promise<void> {
    const what = `the session "${id}"`;
    await this.#same(what, (store) =>
      Promise.all([
        store.getSession(id),
        store.listBranches(id),
        store.listValues({ sessionId: id }),
        store.listGrants(id).then((grants) => new Map(grants)),
      ]),
    );
    for (const branch of await this.source.store.listBranches(id)) {
      await this.#checkBranch(`the branch "${branch.id}" of ${what}`, branch);
    }
  }

  async #checkBranch(what: string, { key, sessionId, id }: BranchRow): Promise<void> {
    const { inventory } = this.source;
    await this.#samePieces(what, (store) => branchPieces(store, key, inventory.ofBranch(key)));
    await this.#samePieces(what, (store) =>
      pagesOf((offset) => store.readBranchScores(key, offset, ROWS_PER_GROUP)),
    );
    const { receipts, journal } = inventory.ofBranch(key);
    for (const { cubby, call } of receipts) {
      await this.#same(what, (store) => store.findReceipt(cubby, key, call));
    }
    const claim = (await this.copy.claim(sessionId, id))!;
    this.copy.release(key, claim.epoch);
    requireEqual(what, claim.journal, journal);
  }

  async #same(what: string, read: (store: Store) => Promise<unknown>): Promise<void> {
    requireEqual(what, await read(this.source.store), await read(this.copy));
  }

  async #samePieces(what: string, read: (store: Store) => AsyncGenerator<unknown>): Promise<void> {
    const copied = read(this.copy);
    for await (const piece of read(this.source.store)) {
      requireEqual(what, piece, (await copied.next()).value);
    }
    requireEqual(what, true, (await copied.next()).done);
  }
}

function requireEqual(what: string, original: unknown, copied: unknown): void {
  if (isDeepStrictEqual(original, copied)) return;
  throw new Error(`The copy differs from the folder in ${what}.`);
}

async function* pagesOf<Item>(read: (offset: number) => Promise<Item[]>): AsyncGenerator<Item[]> {
  for (let offset = 0; ; offset += ROWS_PER_GROUP) {
    const page = await read(offset);
    yield page;
    if (page.length < ROWS_PER_GROUP) return;
  }
}

async function* usagePages(store: Store, userId: string): AsyncGenerator<UsageRecord[]> {
  let page: UsageRecord[] = [];
  do {
    yield (page = await store.readUserUsage(userId, page.at(-1), ROWS_PER_GROUP));
  } while (page.length === ROWS_PER_GROUP);
}

/** As a set, because those of one millisecond may come in another order. */
async function openReviewIds(store: Store): Promise<Set<string>> {
  const ids = new Set<string>();
  const pages = pagesOf((offset) => store.listReviews({ offset, limit: ROWS_PER_GROUP }));
  for await (const page of pages) for (const { requestId } of page) ids.add(requestId);
  return ids;
}

/** Without the sums, which each database rounds in its own way. */
async function scoreTotals(store: Store): Promise<unknown[]> {
  const totals = await store.sumScores({}, "evaluatorName");
  return totals.map(({ key, count, min, max, passed, failed }) => [
    key,
    count,
    min,
    max,
    passed,
    failed,
  ]);
}
