import type { ReviewRequest } from "../../protocol/resources.js";
import type { Query } from "./database.js";
import { lookupKey, sql } from "./sql.js";

interface StoredReview {
  request: string;
}

export async function listReviews(
  query: Query,
  { role, offset, limit }: { role?: string; offset: number; limit: number },
): Promise<ReviewRequest[]> {
  const ofRole = role === undefined ? sql`` : sql`AND role = ${lookupKey(role)}`;
  const rows = await query<StoredReview>(sql`
    SELECT request FROM reviews WHERE is_open ${ofRole}
    ORDER BY created_at, ref LIMIT ${limit} OFFSET ${offset}`);
  return rows.map(toReview);
}

export async function findReview(query: Query, id: string): Promise<ReviewRequest | undefined> {
  const [stored] = await query<StoredReview>(
    sql`SELECT request FROM reviews WHERE id = ${lookupKey(id)}`,
  );
  return stored && toReview(stored);
}

function toReview(stored: StoredReview): ReviewRequest {
  return JSON.parse(stored.request) as ReviewRequest;
}
