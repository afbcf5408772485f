// From starting a killed server again until each of 100 open turns has streamed new text.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { AgentClient } from "../../dist/client/index.js";
import { HOST, freePorts, percentiles } from "../lib/system.mjs";

const TURNS = 100;
const ROUNDS = 5;

const fromHere = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const data = mkdtempSync(path.join(tmpdir(), "dormer-probe-"));
const [port] = await freePorts(1);
const baseUrl = `http://${HOST}:${port}`;
const command = [fromHere("../../dist/cli/main.js"), "dev", fromHere("../servers/dormer/waiting")];
const start = () =>
  spawn(process.execPath, [...command, "--port", port, "--data", data], { stdio: "ignore" });

let server = start();
process.on("exit", () => server.kill("SIGKILL"));
while (!(await fetch(`${baseUrl}/health`).catch(() => undefined))?.ok) await sleep(10);

const onText = new Map();
for (let n = 0; n < TURNS; n++) {
  const client = new AgentClient({ baseUrl, transport: "websocket" });
  const chat = client.chat.session({ agentId: "waiting", sessionId: `session-${n}` });
  client.on("TEXT_DELTA", () => onText.get(n)?.());
  await chat.subscribeLive();
  await chat.submitText("stream");
}

const times = [];
for (let round = 0; round < ROUNDS; round++) {
  await sleep(1000);
  server.kill("SIGKILL");
  await once(server, "exit");
  await sleep(100);
  const resumed = Array.from(
    { length: TURNS },
    (_, n) => new Promise((resolve) => onText.set(n, resolve)),
  );
  const startedAt = performance.now();
  server = start();
  await Promise.all(resumed);
  // Text that was stored but unsent at the kill may come first, so each stream must move again.
  await Promise.all(resumed.map((_, n) => new Promise((resolve) => onText.set(n, resolve))));
  times.push(performance.now() - startedAt);
}
const { p50Ms, p99Ms } = percentiles(times);
console.log(
  `${TURNS} open turns resumed in ${Math.round(p50Ms)} ms (median), ${Math.round(p99Ms)} ms (worst)`,
);
server.kill("SIGKILL");
await once(server, "exit");
rmSync(data, { recursive: true });
process.exit(0);
