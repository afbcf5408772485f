import type { AgentBundle } from "../../protocol/manifest.js";
import { quote } from "../names.js";
import type { Query } from "./database.js";
import { arrayOf, sql } from "./sql.js";

export async function putBundle(query: Query, hash: string, bundle: AgentBundle): Promise<void> {
  await query(sql`
    INSERT INTO bundles (hash, bundle) VALUES (${quote(hash)}, ${JSON.stringify(bundle)})
    ON CONFLICT (hash) DO UPDATE SET bundle = excluded.bundle`);
}

export async function getBundle(query: Query, hash: string): Promise<AgentBundle | undefined> {
  const [stored] = await query<{ bundle: string }>(
    sql`SELECT bundle FROM bundles WHERE hash = ${quote(hash)}`,
  );
  return stored && (JSON.parse(stored.bundle) as AgentBundle);
}

/**
 * Call it in a transaction. Another node may be about to use a bundle that nothing names yet, so
 * this does nothing unless it is alone, and no node can join meanwhile.
 */
export async function pruneBundles(query: Query, node: string, keep: string[]): Promise<void> {
  await query(sql`SELECT pg_advisory_xact_lock(hashtext('dormer.membership'))`);
  await query(sql`
    DELETE FROM bundles
    WHERE NOT EXISTS (SELECT FROM nodes WHERE id <> ${node})
      AND hash <> ALL(${arrayOf("text", keep.map(quote))})
      AND NOT EXISTS (SELECT FROM branches WHERE pinned_bundle = hash)`);
}
