/** A server in a process of its own, which dies if it passes its caps on memory. */
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { buildAgent } from "../../src/build/build.js";
import { ADMIN_KEY, callersOf } from "../access/support.js";
import { forkServer } from "../support/server-fork.js";
import { scratchFolder } from "../support/server.js";

const SCRIPT = new URL("capped-server.js", import.meta.url);
const HEAP_MB = 192;
/** Counted from the start, since Node has by then reserved 512 MB for code. */
const DATA_GROWTH_BYTES = 600 * 2 ** 20;

/** Without it, as on macOS, only the heap is capped. */
export const HAS_PRLIMIT = spawnSync("prlimit", ["--version"]).status === 0;

function dataBytes(pid) {
  return 1024 * Number(/VmData:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

export async function serveCapped(agent, limits = {}) {
  const bundle = typeof agent === "string" ? (await buildAgent(agent)).bundle : agent;
  const options = {
    data: scratchFolder(),
    agents: [bundle],
    auth: { adminKey: ADMIN_KEY },
    limits,
  };
  let child;

  async function kill() {
    if (child.kill("SIGKILL")) await once(child, "exit");
  }
  async function start() {
    child = forkServer(SCRIPT, [], [`--max-old-space-size=${HEAP_MB}`]);
    child.send(options);
    [server.url] = await once(child, "message");
    if (HAS_PRLIMIT) server.setLimit("data", dataBytes(child.pid) + DATA_GROWTH_BYTES);
  }
  const server = {
    url: "",
    data: options.data,
    setLimit: (name, value) =>
      execFileSync("prlimit", [`--pid=${child.pid}`, `--${name}=${value}:`]),
    crash: () => kill().then(start),
  };
  await start();
  return Object.assign(server, callersOf(server));
}

/** A bare socket to the server. `received` is all that has come back. */
export async function openSocket(server) {
  const socket = Object.assign(connect(Number(new URL(server.url).port), "127.0.0.1"), {
    received: "",
  });
  socket.on("data", (chunk) => (socket.received += chunk));
  socket.on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  return socket;
}

export function requestHead(line, headers) {
  const lines = Object.entries({ host: "server", ...headers }).map((header) => header.join(": "));
  return [`${line} HTTP/1.1`, ...lines, "", ""].join("\r\n");
}
