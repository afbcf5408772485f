// From the SIGKILL of a node until each of its 100 open turns streams new text from the other one.
import { randomBytes } from "node:crypto";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { AgentClient } from "../../dist/client/index.js";
import { startPostgres } from "../lib/postgres.mjs";
import { HOST, freePorts, launch, percentiles } from "../lib/system.mjs";

const TURNS = 100;
const ROUNDS = 5;
/** Longer than text that was stored before the kill can take to arrive. */
const SETTLE_MS = 500;

const fromHere = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const folder = mkdtempSync(path.join(tmpdir(), "dormer-probe-"));
chmodSync(folder, 0o755);
const log = path.join(folder, "log");
const postgres = await startPostgres(path.join(folder, "postgres"), log);
const key = randomBytes(32).toString("hex");

async function startNode() {
  const [port] = await freePorts(1);
  const url = `http://${HOST}:${port}`;
  const command = [
    fromHere("../../dist/cli/main.js"),
    "serve",
    fromHere("../servers/dormer/waiting"),
  ];
  const options = ["--port", port, "--data", `node-${port}`, "--store", postgres.url];
  const env = { DORMER_ADMIN_KEY: key, DORMER_SECRET: key };
  const node = launch(process.execPath, [...command, ...options], { cwd: folder, log, env });
  await node.until(async () => (await fetch(`${url}/health`)).ok);
  return { ...node, url };
}

function chatOn({ url }, sessionId) {
  const client = new AgentClient({ baseUrl: url, token: key, transport: "websocket" });
  return { client, chat: client.chat.session({ agentId: "waiting", sessionId }) };
}

const survivor = await startNode();
const times = [];
for (let round = 0; round < ROUNDS; round++) {
  const victim = await startNode();
  const watchers = await Promise.all(
    Array.from({ length: TURNS }, async (_, n) => {
      await chatOn(victim, `session-${round}-${n}`).chat.submitText("stream");
      const watcher = chatOn(survivor, `session-${round}-${n}`);
      await watcher.chat.subscribeLive();
      return watcher;
    }),
  );
  // The kill falls at a different point between two heartbeats each time.
  await sleep(1000 + 100 * round);
  const killedAt = performance.now();
  process.kill(victim.pid, "SIGKILL");
  await sleep(SETTLE_MS);
  await Promise.all(
    watchers.map(({ client }) => new Promise((resolve) => client.on("TEXT_DELTA", resolve))),
  );
  times.push(performance.now() - killedAt);
  await Promise.all(watchers.map(({ chat }) => chat.cancelActiveTurn()));
  await Promise.all(watchers.map(({ chat }) => chat.disconnectLive()));
}
const { p50Ms, p99Ms } = percentiles(times);
console.log(
  `${TURNS} open turns resumed ${Math.round(p50Ms)} ms after the kill (median), ${Math.round(p99Ms)} ms (worst)`,
);
await survivor.stop();
await postgres.stop();
rmSync(folder, { recursive: true });
process.exit(0);
