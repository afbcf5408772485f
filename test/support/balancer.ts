/** A load balancer that sends each request and each socket to the next of its servers. */
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";

/** `urls` gives the servers to choose from at the moment. */
export async function startBalancer(urls: () => string[], port = 0) {
  let turn = 0;
  const nextPort = () => new URL(urls()[turn++ % urls().length]).port;
  const tunnels = new Set();

  const shouldUpgradeCallback = ({ headers }) => headers.upgrade === "websocket";
  const server = createServer(
    { keepAliveTimeout: 75_000, shouldUpgradeCallback },
    (incoming, outgoing) => {
      const { method, url: path, headers } = incoming;
      const onward = forward({ host: "127.0.0.1", port: nextPort(), method, path, headers });
      onward.on("response", (answer) => {
        outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
        pipeline(answer, outgoing, () => {});
      });
      onward.on("error", () => outgoing.headersSent || outgoing.writeHead(502).end());
      outgoing.on("close", () => outgoing.writableFinished || onward.destroy());
      incoming.pipe(onward);
    },
  );
  server.on("upgrade", ({ method, url, headers }, socket, head) => {
    const onward = connect({ host: "127.0.0.1", port: nextPort(), noDelay: true });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    onward.write(`${method} ${url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    onward.write(head);
    tunnels.add(socket);
    pipeline(socket, onward, socket, () => tunnels.delete(socket));
  });

  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      for (const socket of tunnels) socket.destroy();
      await closed;
    },
  };
}
