import type { SqlReply } from "../protocol/sql.js";

const PAGES_PER_LINE = 256;

/**
 * A reply is a line of JSON. A checkpoint's pages come before it, as lists on lines of their own:
 * one string would hold them in memory several times over, and stall the server that parses it.
 */
export function replyLines(reply: SqlReply): string[] {
  const pages = (reply.status === "done" && reply.change?.pages) || [];
  const lines: string[] = [];
  while (pages.length > 0) lines.push(`${JSON.stringify(pages.splice(0, PAGES_PER_LINE))}\n`);
  return [...lines, `${JSON.stringify(reply)}\n`];
}
