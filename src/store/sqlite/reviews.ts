import type { ReviewRequest } from "../../protocol/resources.js";
import { quote, type Database } from "./driver.js";

interface StoredReview {
  request: string;
}

export function openReview(database: Database, branchRef: number, review: ReviewRequest): void {
  database.run(
    "INSERT OR IGNORE INTO reviews (id, branch, role, created_at, request) VALUES (?, ?, ?, ?, ?)",
    quote(review.requestId),
    branchRef,
    quote(review.role),
    review.createdAt,
    JSON.stringify(review),
  );
}

export function closeReview(database: Database, requestId: string): void {
  database.run("UPDATE reviews SET is_open = 0 WHERE id = ?", quote(requestId));
}

export function listReviews(
  database: Database,
  { role, offset, limit }: { role?: string; offset: number; limit: number },
): ReviewRequest[] {
  const [filter, values] = role === undefined ? ["", []] : ["AND role = ?", [quote(role)]];
  const rows = database.all<StoredReview>(
    `SELECT request FROM reviews WHERE is_open ${filter} ORDER BY created_at, ref LIMIT ? OFFSET ?`,
    ...values,
    limit,
    offset,
  );
  return rows.map(toReview);
}

export function findReview(database: Database, requestId: string): ReviewRequest | undefined {
  const sql = "SELECT request FROM reviews WHERE id = ?";
  const stored = database.get<StoredReview>(sql, quote(requestId));
  return stored && toReview(stored);
}

function toReview(stored: StoredReview): ReviewRequest {
  return JSON.parse(stored.request) as ReviewRequest;
}
