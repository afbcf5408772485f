import type { SqlReply } from "../protocol/sql.js";

const PAGES_PER_PART = 256;

/**
 * A reply as one line of JSON, in parts. A large checkpoint is used up as it is written, because
 * one string would hold it in memory several times over.
 */
export function replyLine(reply: SqlReply): string[] {
  if (reply.status !== "done" || !reply.change?.pages) return [`${JSON.stringify(reply)}\n`];

  const { version, pageCount, pages } = reply.change;
  const { change: _, ...outcome } = reply;
  const empty = JSON.stringify({ ...outcome, change: { version, pageCount, pages: [] } });
  const parts = [empty.slice(0, -"]}}".length)];
  while (pages.length > 0) {
    const list = JSON.stringify(pages.splice(0, PAGES_PER_PART)).slice(1, -1);
    parts.push(pages.length > 0 ? `${list},` : list);
  }
  return [...parts, "]}}\n"];
}
