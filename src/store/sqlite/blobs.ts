/** Blobs may be large, so they skip the tail, and are written, read and removed a part at a time. */
import { setImmediate as nextPass } from "node:timers/promises";
import type { ByteRange } from "../store.js";
import { quote, type Database } from "./driver.js";
import { STEP_BYTES } from "./steps.js";

const PART_BYTES = STEP_BYTES;

export function putBlob(
  database: Database,
  branchRef: number,
  id: string,
  bytes: Uint8Array,
): void {
  if (findBlob(database, branchRef, quote(id))) return;
  const blob = addUnnamedBlob(database, branchRef, bytes.length);
  for (const [part, some] of partsOf(bytes)) putBlobPart(database, branchRef, blob, part, some);
  nameBlob(database, blob, quote(id));
}

export function partsOf(bytes: Uint8Array): [part: number, bytes: Uint8Array][] {
  return Array.from({ length: Math.ceil(bytes.length / PART_BYTES) }, (_, part) => [
    part,
    bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES),
  ]);
}

/** Returns its ref. */
export function addUnnamedBlob(database: Database, branchRef: number, size: number): number {
  const sql = "INSERT INTO blobs (branch, size) VALUES (?, ?)";
  return database.run(sql, branchRef, size).lastInsertRowid;
}

export function putBlobPart(
  database: Database,
  branchRef: number,
  blob: number,
  part: number,
  bytes: Uint8Array,
): void {
  const sql = "INSERT INTO blob_parts (branch, blob, part, bytes) VALUES (?, ?, ?, ?)";
  database.run(sql, branchRef, blob, part, bytes);
}

/** If the id is taken, the blob stays unnamed, and so is garbage. */
export function nameBlob(database: Database, blob: number, storedId: string): void {
  database.run("UPDATE OR IGNORE blobs SET id = ? WHERE ref = ?", storedId, blob);
}

export function removeBlob(database: Database, branchRef: number, storedId: string): void {
  database.run("UPDATE blobs SET id = NULL WHERE branch = ? AND id = ?", branchRef, storedId);
}

export async function readBlob(
  database: Database,
  branchRef: number,
  storedId: string,
  { start, end }: ByteRange = { start: 0, end: Infinity },
): Promise<Uint8Array | undefined> {
  const blob = findBlob(database, branchRef, storedId);
  if (!blob) return undefined;
  const bytes = new Uint8Array(Math.max(0, Math.min(end, blob.size) - start));
  for (let filled = 0; filled < bytes.length;) {
    if (filled > 0) await nextPass();
    const part = Math.floor((start + filled) / PART_BYTES);
    const sql = "SELECT bytes FROM blob_parts WHERE branch = ? AND blob = ? AND part = ?";
    const stored = database.get<{ bytes: Uint8Array }>(sql, branchRef, blob.ref, part);
    // It has been removed meanwhile.
    if (!stored) return undefined;
    const from = (start + filled) % PART_BYTES;
    const piece = stored.bytes.subarray(from, from + bytes.length - filled);
    bytes.set(piece, filled);
    filled += piece.length;
  }
  return bytes;
}

function findBlob(
  database: Database,
  branchRef: number,
  storedId: string,
): { ref: number; size: number } | undefined {
  const sql = "SELECT ref, size FROM blobs WHERE branch = ? AND id = ?";
  return database.get(sql, branchRef, storedId);
}
