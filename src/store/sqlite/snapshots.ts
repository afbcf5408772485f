/** Snapshots are few and may be large, so they skip the tail and are written once. */
import type { LogPoint, Snapshot } from "../store.js";
import { blobText, type Database } from "./driver.js";

export function putSnapshot(database: Database, branchRef: number, { at, body }: Snapshot): void {
  database.run(
    "INSERT OR REPLACE INTO snapshots (branch, position, sequence, body) VALUES (?, ?, ?, ?)",
    branchRef,
    at.position,
    at.sequence,
    Buffer.from(body),
  );
}

export function latestSnapshot(
  database: Database,
  branchRef: number,
  position: number,
): Snapshot | undefined {
  const row = database.get<LogPoint & { body: Uint8Array }>(
    `SELECT position, sequence, body FROM snapshots WHERE branch = ? AND position <= ?
     ORDER BY position DESC LIMIT 1`,
    branchRef,
    position,
  );
  if (!row) return undefined;
  return { at: { position: row.position, sequence: row.sequence }, body: blobText(row.body) };
}
