/** A stand-in for the server whose every frame a test chooses, for what a real one rarely does. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { AgentClient } from "../../src/client/index.js";

export const problem = (status, title, code = "REFUSED") => ({
  status,
  body: { title, status, code, errors: { [code]: [title] } },
});

export async function scriptedServer(transport?) {
  const server = {
    url: "",
    log: [],
    /** Every stream that was opened; the last is `stream`. */
    streams: [],
    stream: undefined,
    inputs: [],
    requests: [],
    allowsSockets: true,
    /** Returns `{ status, body }` to answer a request or an upgrade in the usual one's place. */
    intercept: (_request) => undefined,
    /** Returns `{ status, body }`, or `"drop"` to lose the answer along with its connection. */
    onInput: (_input) => undefined,
    /** Called before a stream's first frame. */
    onStream: (_stream) => undefined,
    state: { state: {}, sequenceNumber: 0 },

    append(...events) {
      const first = server.log.push(...events) - events.length + 1;
      for (const stream of server.streams) stream.send({ first, events });
    },

    client(config = {}) {
      const client = new AgentClient({ baseUrl: server.url, transport, ...config });
      onTestFinished(() => client.stop());
      return client;
    },
  };

  function open(request, write, drop, end) {
    const send = (frame) => stream.isMute || write(JSON.stringify({ type: "BATCH", ...frame }));
    const stream = { ...request, drop, end, write, send, isMute: false };
    server.streams.push((server.stream = stream));
    server.onStream(stream);
    const head = server.log.length;
    const reset = Number(request.query.after) > head;
    const after = reset ? 0 : Number(request.query.after ?? head);
    const events = server.log.slice(after);
    stream.send({ generation: "g1", opened: { after, head, reset }, first: after + 1, events });
    return stream;
  }

  async function accept(input, path, via) {
    server.inputs.push({ ...input, path, via });
    const usual = input.type.endsWith("_RESPONSE")
      ? { status: 200, body: { status: "accepted", accepted: true } }
      : { status: 202, body: input.inputId && { runtimeRunId: `run-${input.inputId}` } };
    return (await server.onInput(input)) ?? usual;
  }

  function read({ path, query }) {
    if (path.endsWith("/ws")) return problem(400, "Upgrade.", "UPGRADE_REQUIRED");
    if (path.endsWith("/state")) return { status: 200, body: server.state };
    if (!path.endsWith("/events")) return problem(404, "Nothing is there.");
    const events = server.log
      .map((event, index) => ({ ...event, sequenceNumber: index + 1 }))
      .slice(0, Number(query.before ?? Infinity) - 1);
    return { status: 200, body: events.slice(-Number(query.limit ?? Infinity)) };
  }

  function note({ url, method, headers }, via) {
    const { pathname, searchParams } = new URL(url, server.url);
    const query = Object.fromEntries(searchParams);
    server.requests.push({ method, path: pathname, query, headers, via });
    return server.requests.at(-1);
  }

  const http = createServer(async (incoming, response) => {
    const request = note(incoming, "sse");
    request.body = await text(incoming);
    let answer = await server.intercept(request);
    if (!answer && request.path.endsWith("/live")) {
      response.setHeader("Content-Type", "text/event-stream");
      const write = (data) => response.writableEnded || response.write(`data: ${data}\n\n`);
      const stream = open(
        request,
        write,
        () => response.destroy(),
        () => response.end(),
      );
      return response.on("close", () => (stream.isClosed = true));
    }
    answer ??= await (request.body
      ? accept(JSON.parse(request.body), request.path, "sse")
      : read(request));
    if (answer === "drop") return response.destroy();
    return response.writeHead(answer.status).end(answer.text ?? JSON.stringify(answer.body));
  });

  const sockets = new WebSocketServer({ noServer: true });
  http.on("upgrade", async (incoming, connection, head) => {
    const request = note(incoming, "websocket");
    const refusal = server.allowsSockets ? await server.intercept(request) : { status: 400 };
    if (refusal) return void connection.end(`HTTP/1.1 ${refusal.status} No\r\n\r\n`);
    sockets.handleUpgrade(incoming, connection, head, (socket) => {
      const write = (data) => socket.send(data);
      const stream = open(
        request,
        write,
        () => socket.terminate(),
        () => socket.close(1001),
      );
      socket.on("close", () => (stream.isClosed = true));
      socket.on("message", async (data) => {
        const { ref, ...input } = JSON.parse(data);
        const answer = await accept(input, request.path, "websocket");
        if (answer === "drop") stream.drop();
        else stream.send({ replies: [{ ref, ...answer }] });
      });
    });
  });

  await once(http.listen(0, "127.0.0.1"), "listening");
  server.url = `http://127.0.0.1:${http.address().port}`;
  onTestFinished(() => {
    http.close();
    http.closeAllConnections();
    for (const socket of sockets.clients) socket.terminate();
  });
  return server;
}
