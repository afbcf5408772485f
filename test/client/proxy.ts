/** A loopback TCP proxy in front of a test's server, which loses what a test tells it to. */
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

export async function faultyProxy(serverUrl) {
  const sockets = new Set();
  const proxy = {
    url: "",
    losses: 0,
    /** The next data from the server that matches this is lost, along with its connection. */
    loseNext: undefined,
    dropAll() {
      for (const socket of sockets) socket.destroy();
    },
  };

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ port: new URL(serverUrl).port, host: "127.0.0.1", noDelay: true });
    for (const [socket, other] of [
      [client, server],
      [server, client],
    ]) {
      sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        sockets.delete(socket);
        // A peer that is still sending must be drained, or it never sees the end.
        other.unpipe().resume().end();
      });
    }
    client.pipe(server);
    server.on("data", (data) => {
      if (!proxy.loseNext?.test(data.toString())) return void client.write(data);
      proxy.loseNext = undefined;
      proxy.losses++;
      client.destroy();
      server.destroy();
    });
  });

  await once(listener.listen(0, "127.0.0.1"), "listening");
  proxy.url = `http://127.0.0.1:${listener.address().port}`;
  onTestFinished(() => {
    listener.close();
    proxy.dropAll();
  });
  return proxy;
}
