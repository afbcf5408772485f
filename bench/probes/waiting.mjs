// The server's memory for each turn that waits on a question. Run it with: node --expose-gc
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startServer } from "../../dist/server/index.js";

const TURNS = 10_000;
const WARM_UP_TURNS = 1000;
/** Long enough for the turns to park, and for the store to fold its tail. */
const REST_MS = 25_000;

const data = mkdtempSync(path.join(tmpdir(), "dormer-probe-"));
const agent = fileURLToPath(new URL("../servers/dormer/waiting", import.meta.url));
const server = await startServer({ data, agents: [agent], port: 0 });
const branch = (id) => `${server.url}/agents/waiting/sessions/${id}/branches/main`;

async function memoryAfter(prefix, count) {
  let next = 0;
  async function sender() {
    while (next < count) {
      const init = { method: "POST", body: '{"text":"ask"}' };
      const response = await fetch(`${branch(prefix + next++)}/inputs`, init);
      if (response.status !== 202) throw new Error(await response.text());
      await response.arrayBuffer();
    }
  }
  await Promise.all(Array.from({ length: 20 }, sender));
  await sleep(REST_MS);
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const before = await memoryAfter("warm", WARM_UP_TURNS);
const after = await memoryAfter("turn", TURNS);
const run = await (await fetch(`${branch(`turn${TURNS - 1}`)}/runs/active`)).json();
if (run?.status !== "active") throw new Error("The turns are not waiting.");
console.log(`${TURNS} waiting turns: ${Math.round((after - before) / TURNS)} bytes each`);
await server.close();
rmSync(data, { recursive: true });
