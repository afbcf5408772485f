import type { ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { EventPage } from "../engine/log/reader.js";
import { type Scope, withEnvelopes } from "./envelope.js";

/** Sends a JSON array a page at a time, so that a long log is never in memory whole. */
export async function sendHistory(
  response: ServerResponse,
  scope: Scope,
  pages: AsyncIterable<EventPage>,
): Promise<void> {
  async function* parts(): AsyncGenerator<string> {
    let separator = "[";
    for await (const page of pages) {
      yield separator + withEnvelopes(page, scope).join(",");
      separator = ",";
    }
    yield separator === "[" ? "[]" : "]";
  }
  response.writeHead(200, { "content-type": "application/json" });
  // On a failure the connection is cut, which is the only way left to tell the client.
  await pipeline(parts, response).catch(() => {});
}
