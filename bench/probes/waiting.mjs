// The server's memory for each turn that waits on a question: its live heap and buffers, read at
// rest after each round of turns. The first round only warms it up, and an empty one shows the noise.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const TURNS = 10_000;
/** The store gives back its copy of recent commits after two checks, 5 s apart, that find no new one. */
const REST_MS = 15_000;

const fromHere = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const data = mkdtempSync(path.join(tmpdir(), "dormer-probe-"));
// V8 would drop the code that only the start needed, which weighs more than what is measured.
const execArgv = ["--expose-gc", "--no-flush-bytecode"];
const server = fork(
  fromHere("../servers/dormer-weighed.mjs"),
  [data, fromHere("../servers/dormer/waiting")],
  { execArgv },
);
const [url] = await once(server, "message");
const branch = (n) => `${url}/agents/waiting/sessions/session-${n}/branches/main`;
const read = async (address) => (await fetch(address)).text();

/** Makes a request for each number from `from` up to `to`, 20 at a time. */
async function forEachSession(from, to, request) {
  let next = from;
  async function work() {
    while (next < to) await request(next++);
  }
  await Promise.all(Array.from({ length: 20 }, work));
}

async function startWaiting(n) {
  const response = await fetch(`${branch(n)}/inputs`, { method: "POST", body: '{"text":"ask"}' });
  const body = await response.text();
  if (response.status !== 202) throw new Error(body);
}

async function requireWaiting(n) {
  const run = JSON.parse(await read(`${branch(n)}/runs/active`));
  if (run?.status !== "active") throw new Error(`The turn of session ${n} is not waiting.`);
}

async function memoryAtRest() {
  while (!/^dormer_turns_running 0$/m.test(await read(`${url}/metrics`))) await sleep(500);
  await sleep(REST_MS);
  server.send("weigh");
  return (await once(server, "message"))[0];
}

await forEachSession(0, TURNS, startWaiting);
const warm = await memoryAtRest();
const before = await memoryAtRest();
await forEachSession(TURNS, 2 * TURNS, startWaiting);
const after = await memoryAtRest();
await forEachSession(TURNS, 2 * TURNS, requireWaiting);

const each = (bytes) => Math.round(bytes / TURNS);
console.log(
  `${TURNS} waiting turns: ${each(after - before)} bytes each, ` +
    `against a drift of ${each(before - warm)} in a round with none`,
);
server.disconnect();
await once(server, "exit");
rmSync(data, { recursive: true });
