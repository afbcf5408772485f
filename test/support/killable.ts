/** A server in a process of its own, so that a test can kill it. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { buildAgent } from "../../src/build/build.js";
import { forkServer } from "./server-fork.js";
import { scratchFolder } from "./server.js";
import { storeOptions } from "./stores.js";

const SCRIPT = new URL("server-process.js", import.meta.url);

/** Each start takes a new port, so read `url` afresh. `start` may be given other agents. */
export async function serveKillable(...agents) {
  const data = scratchFolder();
  const bundlesFile = path.join(scratchFolder(), "bundles.json");
  const options = JSON.stringify({ data, ...(await storeOptions(data)) });
  let child;

  async function build(folders) {
    const built = await Promise.all(folders.map(buildAgent));
    writeFileSync(bundlesFile, JSON.stringify(built.map(({ bundle }) => bundle)));
  }

  const server = {
    data,
    url: "",
    logs: [],
    get pid() {
      return child.pid;
    },
    async start(...otherAgents) {
      if (otherAgents.length > 0) await build(otherAgents);
      child = forkServer(SCRIPT, [options, bundlesFile]);
      server.url = await new Promise((resolve, reject) => {
        child.on("message", ({ url, line }) => (url ? resolve(url) : server.logs.push(line)));
        child.on("exit", (status) => reject(new Error(`The server exited with ${status}.`)));
      });
    },
    async kill() {
      if (child.exitCode !== null || child.signalCode !== null) return;
      child.kill("SIGKILL");
      await once(child, "exit");
    },
    async crash() {
      await server.kill();
      await server.start();
    },
  };
  await server.start(...agents);
  return server;
}
