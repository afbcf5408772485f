/** The live stream as server-sent events. */
import type { ServerResponse } from "node:http";
import type { StreamQuery } from "../protocol/frames.js";
import { whenClosed } from "./access/connections.js";
import { validate } from "./body.js";
import { LiveStream, type Transport } from "./live-stream.js";
import type { RouteRequest } from "./routes/route.js";
import * as schemas from "./schemas.js";

const HEADERS = {
  "content-type": "text/event-stream",
  // These two keep proxies from compressing or holding back the stream.
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

export async function openEventStream(request: RouteRequest<StreamQuery>): Promise<void> {
  const { quotas, address, query, incoming, outgoing } = request;
  // EventSource repeats the URL when it reconnects, so its header is the newer cursor.
  const lastEventId = incoming.headers["last-event-id"];
  if (lastEventId) {
    query.after = validate(schemas.streamQuery, { after: lastEventId }, "Last-Event-ID").after;
  }

  whenClosed(outgoing, quotas.takeStream(address.principal));
  await subscribeUntilClosed(request, sseTransport(outgoing));
}

export async function subscribeUntilClosed(
  { engine, streams, address, query, outgoing }: RouteRequest<StreamQuery>,
  transport: Transport,
): Promise<void> {
  const stream = new LiveStream(streams, transport, address, query);
  const unsubscribe = await engine.conversations.subscribe(address, stream, query);
  streams.add(stream);
  whenClosed(outgoing, () => {
    streams.remove(stream);
    unsubscribe();
  });
}

export function sseTransport(response: ServerResponse): Transport {
  const write = (text: string, onWritten?: () => void): void => {
    if (response.writableEnded || response.destroyed) onWritten?.();
    else response.write(text, onWritten);
  };
  return {
    get bufferedBytes() {
      return response.writableLength;
    },
    open: () => response.writeHead(200, HEADERS).flushHeaders(),
    send(frames, first) {
      const idLine = (index: number): string => (first ? `id: ${first + index}\n` : "");
      write(frames.map((frame, index) => `${idLine(index)}data: ${frame}\n\n`).join(""));
    },
    heartbeat: () => write(": heartbeat\n\n"),
    drained: () => new Promise((resolve) => write("", resolve)),
    end: () => response.end(),
    destroy: () => response.destroy(),
  };
}
