/** Blobs may be large, so they skip the tail and are written once. */
import { quote, type Database } from "./driver.js";

export function putBlob(
  database: Database,
  branchRef: number,
  id: string,
  bytes: Uint8Array,
): void {
  const sql = "INSERT INTO blobs (branch, id, bytes) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
  database.run(sql, branchRef, quote(id), bytes);
}

export function removeBlob(database: Database, branchRef: number, id: string): void {
  database.run("DELETE FROM blobs WHERE branch = ? AND id = ?", branchRef, quote(id));
}

export function readBlob(
  database: Database,
  branchRef: number,
  id: string,
): Uint8Array | undefined {
  const sql = "SELECT bytes FROM blobs WHERE branch = ? AND id = ?";
  return database.get<{ bytes: Uint8Array }>(sql, branchRef, quote(id))?.bytes;
}
