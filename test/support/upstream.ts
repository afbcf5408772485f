/** An outside service for agents to call, which records what it is sent. */
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { until } from "./wire.js";

/**
 * `routes` maps a path to `(response, request) => void`. Any other path answers "ok", except that
 * those starting with `/hold` stay silent until `release()`.
 */
export async function upstream(routes = {}) {
  const requests = [];
  const to = (path) => requests.filter((request) => request.path === path);
  let isHolding = true;

  const server = createServer(async (incoming, response) => {
    const { method, headers, url } = incoming;
    const path = url.split("?")[0];
    const bytes = await buffer(incoming).catch(() => Buffer.alloc(0));
    const request = { method, path, headers, bytes, body: String(bytes), response, wasCut: false };
    response.on("close", () => (request.wasCut = !response.writableEnded));
    requests.push(request);
    if (routes[path]) routes[path](response, request);
    else if (!(isHolding && path.startsWith("/hold"))) response.end("ok");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    url,
    requests,
    to,
    /** The part of an agent's config that lets it call this service. */
    allowed: { fetch: { allow: [url] } },
    received: (path, count = 1) => until(() => to(path)[count - 1]),
    release() {
      isHolding = false;
      for (const { path, response } of requests) {
        if (path.startsWith("/hold")) response.end("ok");
      }
    },
  };
}
