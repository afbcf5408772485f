/** Each branch's row. */
import { quote, unquote } from "../names.js";
import type { BranchDetails, BranchRow } from "../store.js";
import type { Query } from "./database.js";
import { arrayOf, byGivenRow, given, sql, type Sql } from "./sql.js";

export interface StoredBranch {
  ref: number;
  key: string;
  session_id: string;
  id: string;
  created_at: number;
  last_activity: number;
  message_count: number;
  wake_at: number | null;
  pinned_bundle: string | null;
  position: number;
  sequence: number;
  journal_length: number;
  details: string;
}

export type BranchName = [sessionId: string, branchId: string];

/** Its columns are named, so that a newer node may add one while this one's plans are prepared. */
export const BRANCH_COLUMNS = sql`
  branches.ref, key, branches.session_id, branches.id, created_at, last_activity, message_count,
  wake_at, pinned_bundle, branches.position, branches.sequence, journal_length, details`;

/** Most reads name a branch by its key. */
export function refOfKey(key: string): Sql {
  return sql`(SELECT ref FROM branches WHERE key = ${quote(key)})`;
}

export function givenBranchNames(names: BranchName[]): Sql {
  const rows = names.map(([sessionId, id]) => ({ session_id: quote(sessionId), id: quote(id) }));
  return given({ session_id: "text", id: "text" }, rows);
}

export async function createBranch(query: Query, row: BranchRow): Promise<boolean> {
  const bundle = row.pinnedBundle === null ? null : quote(row.pinnedBundle);
  const created = await query(sql`
    WITH owner AS (SELECT ref, id FROM sessions WHERE id = ${quote(row.sessionId)} FOR NO KEY UPDATE),
    created AS (
      INSERT INTO branches (key, session, session_id, id, created_at, last_activity, message_count,
        wake_at, pinned_bundle, position, sequence, details)
      SELECT ${quote(row.key)}, ref, id, ${quote(row.id)}, ${row.createdAt}, ${row.lastActivity},
        ${row.messageCount}, ${row.wakeAt}, ${bundle}, ${row.head.position}, ${row.head.sequence},
        ${JSON.stringify(row.details)}
      FROM owner ON CONFLICT (session_id, id) DO NOTHING RETURNING session)
    UPDATE sessions SET last_activity = greatest(last_activity, ${row.lastActivity})
    WHERE ref = (SELECT session FROM created) RETURNING ref`);
  return created.length > 0;
}

/** Call it in a transaction. */
export async function updateBranch(
  query: Query,
  [sessionId, branchId]: BranchName,
  change: (details: BranchDetails) => BranchDetails,
): Promise<boolean> {
  const [stored] = await query<{ ref: number; details: string }>(sql`
    SELECT ref, details FROM branches
    WHERE session_id = ${quote(sessionId)} AND id = ${quote(branchId)} FOR NO KEY UPDATE`);
  if (!stored) return false;
  const details = JSON.stringify(change(JSON.parse(stored.details) as BranchDetails));
  await query(sql`UPDATE branches SET details = ${details} WHERE ref = ${stored.ref}`);
  return true;
}

/** Foreign keys and a trigger take everything in the other tables with them. */
export async function deleteBranches(query: Query, keys: string[]): Promise<void> {
  await query(sql`
    DELETE FROM branches WHERE ref = ANY(ARRAY(
      SELECT ref FROM branches WHERE key = ANY(${arrayOf("text", keys.map(quote))})
      ORDER BY ref FOR UPDATE))`);
}

export async function getBranches(
  query: Query,
  names: BranchName[],
): Promise<(BranchRow | undefined)[]> {
  const rows = await query<StoredBranch & { n: number }>(sql`
    SELECT n, found.* FROM ${givenBranchNames(names)}, LATERAL (
      SELECT ${BRANCH_COLUMNS} FROM branches
      WHERE session_id = given.session_id AND id = given.id LIMIT 1) AS found`);
  return byGivenRow(names.length, rows).map(([stored]) => stored && toBranchRow(stored));
}

export async function listBranches(query: Query, sessionId: string): Promise<BranchRow[]> {
  const rows = await query<StoredBranch>(sql`
    SELECT ${BRANCH_COLUMNS} FROM branches WHERE session_id = ${quote(sessionId)}
    ORDER BY created_at, ref`);
  return rows.map(toBranchRow);
}

/** A branch that another live node has claimed is that node's to wake. */
export async function nextWakes(
  query: Query,
  node: string,
  limit: number,
  offset: number,
): Promise<BranchRow[]> {
  const rows = await query<StoredBranch>(sql`
    SELECT ${BRANCH_COLUMNS} FROM branches
    WHERE wake_at IS NOT NULL AND (writer IN (SELECT id FROM nodes WHERE id <> ${node})) IS NOT TRUE
    ORDER BY wake_at, ref LIMIT ${limit} OFFSET ${offset}`);
  return rows.map(toBranchRow);
}

export function toBranchRow(stored: StoredBranch): BranchRow {
  return {
    key: unquote(stored.key),
    sessionId: unquote(stored.session_id),
    id: unquote(stored.id),
    createdAt: stored.created_at,
    head: { position: stored.position, sequence: stored.sequence },
    details: JSON.parse(stored.details) as BranchDetails,
    lastActivity: stored.last_activity,
    messageCount: stored.message_count,
    wakeAt: stored.wake_at,
    pinnedBundle: stored.pinned_bundle === null ? null : unquote(stored.pinned_bundle),
  };
}
