/** Snapshots are few and may be large, so they skip the tail and are written once. */
import type { LogPoint, Snapshot } from "../store.js";
import { compress, decompress } from "./compression.js";
import type { Database } from "./driver.js";

export function putSnapshot(database: Database, branchRef: number, { at, body }: Snapshot): void {
  const bytes = Buffer.from(body);
  database.run(
    `INSERT OR REPLACE INTO snapshots (branch, position, sequence, size, compressed)
     VALUES (?, ?, ?, ?, ?)`,
    branchRef,
    at.position,
    at.sequence,
    bytes.length,
    compress(bytes),
  );
}

export function latestSnapshot(
  database: Database,
  branchRef: number,
  position: number,
): Snapshot | undefined {
  const row = database.get<LogPoint & { size: number; compressed: Uint8Array }>(
    `SELECT position, sequence, size, compressed FROM snapshots WHERE branch = ? AND position <= ?
     ORDER BY position DESC LIMIT 1`,
    branchRef,
    position,
  );
  if (!row) return undefined;
  return {
    at: { position: row.position, sequence: row.sequence },
    body: decompress(row.compressed, row.size).toString(),
  };
}
