/**
 * Reads what a store holds in pieces of a bounded size. Two stores with the same contents give the
 * same pieces, so a copy is written from them, and checked by them.
 */
import type { BranchInventory } from "../sqlite/inventory.js";
import type { Append, Checkpoint, Page, Store } from "../store.js";

export const PIECE_BYTES = 512 * 1024;
const NAMES_PER_PIECE = 500;
const PAGES_PER_PIECE = 64;

export type BranchPiece = Partial<Omit<Append, "key" | "epoch" | "start" | "summary">>;

/** Consecutive items, in groups that stay within `limit` unless one item alone is more. */
export async function* inGroups<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  limit: number,
  weightOf: (item: Item) => number = () => 1,
): AsyncGenerator<Item[]> {
  let group: Item[] = [];
  let weight = 0;
  for await (const item of items) {
    if (group.length > 0 && weight + weightOf(item) > limit) {
      yield group;
      [group, weight] = [[], 0];
    }
    group.push(item);
    weight += weightOf(item);
  }
  if (group.length > 0) yield group;
}

/** A name that the store lacks is left out, or given as undefined. */
export async function* branchPieces(
  store: Store,
  key: string,
  listed: BranchInventory,
): AsyncGenerator<BranchPiece> {
  for await (const records of inGroups(readLog(store, key), PIECE_BYTES, ({ length }) => length)) {
    yield { records };
  }
  for await (const names of inGroups(listed.markNames, NAMES_PER_PIECE)) {
    const values = await Promise.all(names.map((name) => store.findMark(key, name)));
    yield { marks: names.map((name, index) => [name, values[index]!]) };
  }
  for (const position of listed.snapshotPositions) {
    yield { snapshot: await store.readSnapshot(key, position) };
  }
  const blobs = readBlobs(store, key, listed.blobIds);
  for await (const some of inGroups(blobs, PIECE_BYTES, ([id, { length }]) => id.length + length)) {
    yield { blobs: some };
  }
  for await (const checkpoints of inGroups(readPageVersions(store, key, listed), PAGES_PER_PIECE)) {
    yield { checkpoints };
  }
  for (const { id, isOpen } of listed.reviews) {
    const review = await store.findReview(id);
    yield { openedReviews: review && [review], closedReviews: isOpen ? [] : [id] };
  }
}

export async function* sharedPages(store: Store, name: string): AsyncGenerator<Page[]> {
  for (let after = 0; ;) {
    const pages = await store.readSharedPages(name, after, PAGES_PER_PIECE);
    if (pages.length === 0) return;
    yield pages;
    after = pages.at(-1)![0];
  }
}

async function* readLog(store: Store, key: string): AsyncGenerator<string> {
  for (let position = 0; ;) {
    const segments = await store.readFrom(key, position);
    if (segments.length === 0) return;
    for (const { start, records } of segments) {
      yield* records.slice(Math.max(0, position - start.position));
      position = start.position + records.length;
    }
  }
}

async function* readBlobs(
  store: Store,
  key: string,
  ids: Iterable<string>,
): AsyncGenerator<[id: string, bytes: Uint8Array]> {
  for (const id of ids) {
    const bytes = await store.readBlob(key, id);
    // As a Buffer from either store, so that the two compare as equal.
    if (bytes) yield [id, Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)];
  }
}

async function* readPageVersions(
  store: Store,
  key: string,
  { pageVersions }: BranchInventory,
): AsyncGenerator<Checkpoint> {
  for (const { cubby, page, position } of pageVersions) {
    yield { cubby, position, pages: await store.readPages(key, cubby, position, page - 1, 1) };
  }
}
