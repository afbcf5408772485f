// A mixed load with crashes and deploys. It fails if an input is lost or doubled, or anything grows.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { rssBytes, sum } from "../lib/processes.mjs";
import { Server } from "../wide/lib/server.mjs";
import { judge, takeReading } from "./readings.mjs";
import { Visit } from "./visit.mjs";

const AGENT = fileURLToPath(new URL("agent", import.meta.url));
const USERS = 30;
/** These keep one session for the whole run. */
const RESIDENTS = 4;
const THINKING_MS = 1500;
const DEPLOYS = 16;
const READINGS = 400;
/** As shares of the run. A restart would hide a leak, so the readings come between the two spells. */
const EARLY_CRASHES = [0.02, 0.04, 0.06, 0.08, 0.1];
const LATE_CRASHES = [0.9, 0.92, 0.94, 0.96, 0.98];

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "15" }, postgres: { type: "boolean" } },
});
const durationMs = Number(values.minutes) * 60_000;
assert(durationMs > 0, "--minutes takes a number above 0.");

const server = await Server.create(values);
console.error(`Soaking for ${values.minutes} minutes in ${server.folder}, kept if it fails.`);
let version = 0;
const deploy = () => server.cli("deploy", AGENT, "--version", `1.0.${++version}`);
await server.start();
await deploy();

const startedAt = performance.now();
const isOver = () => performance.now() > startedAt + durationMs;
const reach = (share) => sleep(Math.max(0, startedAt + share * durationMs - performance.now()));
const counts = {};
const count = (name) => (counts[name] = (counts[name] ?? 0) + 1);
const kept = [];
const readings = [];

async function use(client, isResident) {
  while (!isOver()) {
    const visit = new Visit(client);
    for (let left = isResident ? Infinity : randomInt(5, 30); left > 0 && !isOver(); left--) {
      count(await visit.act());
      await sleep(randomInt(THINKING_MS));
    }
    visit.leave();
    await visit.verify();
    if (isResident || randomInt(4) === 0) {
      kept.push(visit);
    } else {
      await visit.delete();
      count("delete");
    }
  }
}

async function crashAt(shares) {
  for (const share of shares) {
    await reach(share);
    const { pids } = server;
    await server.kill();
    await server.start();
    for (let tries = 0; rssBytes(pids) > 0; tries++) {
      assert(tries < 50, `Some of the processes ${pids} outlived their server.`);
      await sleep(100);
    }
    count("crash");
  }
}

async function disturb() {
  await crashAt(EARLY_CRASHES);
  const from = EARLY_CRASHES.at(-1);
  for (let index = 0; index < READINGS; index++) {
    await reach(from + ((LATE_CRASHES[0] - from) * index) / READINGS);
    readings.push(takeReading(server));
    if (index % (READINGS / DEPLOYS) > 0) continue;
    await deploy();
    count("deploy");
  }
  await crashAt(LATE_CRASHES);
}

const clients = await Promise.all(
  Array.from({ length: USERS }, (_, index) =>
    server.client(`user-${index}`, index % 2 === 0 ? "websocket" : "sse"),
  ),
);
await Promise.all([disturb(), ...clients.map((client, index) => use(client, index < RESIDENTS))]);
for (const visit of kept) await visit.verify();
await server.stop();

const { isFlat, table } = judge(server, readings);
const errors = fs.readFileSync(server.log, "utf8").match(/^.*"level":"error".*$/gm) ?? [];
const done = Object.entries(counts).map(([name, times]) => `${name} ${times}`);
console.log(`${sum(Object.values(counts))} actions: ${done.sort().join(", ")}.`);
console.log(`No input was lost or doubled. The server logged ${errors.length} errors.\n\n${table}`);
if (isFlat && errors.length === 0) await server.remove();
else process.exit(1);
