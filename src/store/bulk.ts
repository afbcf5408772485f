import type { Append } from "./store.js";

const BULKY_BYTES = 2 ** 20;

/** Whether its blobs, pages or snapshot take long enough to store that other branches should not wait. */
export function isBulky({ blobs, checkpoints, snapshot }: Append): boolean {
  if (snapshot && snapshot.body.length > BULKY_BYTES) return true;
  if (!blobs && !checkpoints) return false;
  const parts = [...(blobs ?? []), ...(checkpoints ?? []).flatMap(({ pages }) => pages)];
  return parts.reduce((total, [, bytes]) => total + bytes.length, 0) > BULKY_BYTES;
}
