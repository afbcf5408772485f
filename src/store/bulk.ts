import type { Append } from "./store.js";

const BULKY_BYTES = 2 ** 20;

export function isLongText(text: string): boolean {
  return text.length > BULKY_BYTES;
}

/** Whether it takes long enough to store that other branches should not wait. */
export function isBulky({ records, blobs, checkpoints, snapshot }: Append): boolean {
  if (records.some(isLongText) || (snapshot && isLongText(snapshot.body))) return true;
  if (!blobs && !checkpoints) return false;
  const parts = [...(blobs ?? []), ...(checkpoints ?? []).flatMap(({ pages }) => pages)];
  return parts.reduce((total, [, bytes]) => total + bytes.length, 0) > BULKY_BYTES;
}
