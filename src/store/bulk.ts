import type { Append } from "./store.js";

const BULKY_BYTES = 2 ** 20;

/** Whether its blobs and pages take long enough to store that other branches should not wait. */
export function isBulky({ blobs, checkpoints }: Append): boolean {
  if (!blobs && !checkpoints) return false;
  const parts = [...(blobs ?? []), ...(checkpoints ?? []).flatMap(({ pages }) => pages)];
  return parts.reduce((total, [, bytes]) => total + bytes.length, 0) > BULKY_BYTES;
}
