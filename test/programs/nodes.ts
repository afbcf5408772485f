/** Real `dormer serve` processes on one database, each with its own line to it that can be cut. */
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";
import { ADMIN_KEY, bearer, startServe } from "../operations/serving.js";
import { queryOnce } from "../support/postgres.js";
import { scratchFolder } from "../support/server.js";
import { conversation, request, until } from "../support/wire.js";

export const SECRET = "a secret that the nodes share";

export const chatOn = (node, sessionId = "s") =>
  conversation(node, { sessionId, headers: bearer(ADMIN_KEY) });

/** A TCP proxy to the database. */
async function lineTo(url) {
  const sockets = new Set();
  let isSilent = false;
  const listener = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: new URL(url).port, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("data", (bytes) => to.write(bytes)).on("error", () => {});
      from.on("close", () => sockets.delete(from) && to.end());
      if (isSilent) from.pause();
    }
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const line = {
    url: Object.assign(new URL(url), { port: listener.address().port }).href,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
    /** What was sent meanwhile arrives late, as after a network partition. */
    setSilent(silent) {
      isSilent = silent;
      for (const socket of sockets) socket[silent ? "pause" : "resume"]();
    },
  };
  onTestFinished(() => {
    listener.close();
    line.cut();
  });
  return line;
}

async function startNode(databaseUrl, agents) {
  const data = scratchFolder();
  const line = await lineTo(databaseUrl);
  const node = {
    data,
    line,
    url: "",
    /** Those of earlier processes too. */
    processes: [],
    async start() {
      const env = { DORMER_SECRET: SECRET, DORMER_STORE: line.url };
      node.processes.push(await startServe([...agents, "--data", data], { env }));
      node.url = node.processes.at(-1).url;
    },
    signal: (name) => node.processes.at(-1).child.kill(name),
    end(signal) {
      node.signal(signal);
      return node.processes.at(-1).exit;
    },
    logged: () => node.processes.flatMap((running) => running.lines()),
    call: (method, path, body?, key = ADMIN_KEY) =>
      request(node.url + path, method, body, bearer(key)),
  };
  await node.start();
  return node;
}

/** They start together, on an empty database. */
export async function startNodes(postgres, count, agents = []) {
  const url = await postgres.createDatabase();
  const nodes = await Promise.all(Array.from({ length: count }, () => startNode(url, agents)));
  const query = (sql, values?) => queryOnce(url, sql, values);
  const untilMembers = (members) =>
    until(async () => (await query("SELECT FROM dormer.nodes")).length === members);
  return { url, nodes, query, untilMembers };
}
