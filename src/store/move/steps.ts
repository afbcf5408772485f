import type { Source } from "./source.js";
import { PIECE_BYTES, inGroups } from "./pieces.js";

/** Sessions are worked on together, to share statements and syncs, until they need this much memory. */
const GROUP_BYTES = 48 * 2 ** 20;
export const ROWS_PER_GROUP = 500;

/** Hears how many of one kind of thing are done. */
export type Progress = (what: string, done: number, total: number) => void;

export function sessionGroups({ inventory }: Source): AsyncGenerator<{ id: string }[]> {
  return inGroups(inventory.sessions(), GROUP_BYTES, ({ largestBytes }) =>
    Math.max(PIECE_BYTES, largestBytes),
  );
}

/** Works on the items of each group at once, and on the groups in turn. */
export async function eachOf<Item>(
  groups: AsyncIterable<Item[]>,
  onDone: (count: number) => Promise<void> | void,
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  let done = 0;
  for await (const group of groups) {
    // All are waited for, so that none is still reading when a failure closes the stores.
    for (const result of await Promise.allSettled(group.map(work))) {
      if (result.status === "rejected") throw result.reason;
    }
    await onDone((done += group.length));
  }
}
