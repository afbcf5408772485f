import type { AgentBundle } from "../../protocol/manifest.js";
import type { Branch } from "./branches.js";
import { quote, type Database } from "./driver.js";

export function putBundle(database: Database, hash: string, bundle: AgentBundle): void {
  const sql = "INSERT OR REPLACE INTO bundles (hash, bundle) VALUES (?, ?)";
  database.run(sql, quote(hash), JSON.stringify(bundle));
}

export function getBundle(database: Database, hash: string): AgentBundle | undefined {
  const sql = "SELECT bundle FROM bundles WHERE hash = ?";
  const stored = database.get<{ bundle: string }>(sql, quote(hash));
  return stored && (JSON.parse(stored.bundle) as AgentBundle);
}

/** The rows of `unfolded` branches are out of date, so their pins are taken from memory. */
export function pruneBundles(database: Database, keep: string[], unfolded: Branch[]): void {
  const pinned = unfolded.flatMap((branch) => branch.summary.pinnedBundle ?? []);
  database.run(
    `DELETE FROM bundles WHERE hash NOT IN (SELECT value FROM json_each(?)) AND NOT EXISTS (
       SELECT 1 FROM branches
       WHERE pinned_bundle = hash AND ref NOT IN (SELECT value FROM json_each(?)))`,
    JSON.stringify([...new Set([...keep, ...pinned])].map(quote)),
    JSON.stringify(unfolded.map((branch) => branch.ref)),
  );
}
