// How many plain turns a second one PostgreSQL can store: three stores commit them and do nothing else.
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openConnection } from "../../dist/store/postgres/connection.js";
import { openPostgresStore } from "../../dist/store/postgres/index.js";
import { startPostgres } from "../lib/postgres.mjs";
import { cpuMeter, processTree } from "../lib/processes.mjs";

const NODES = 3;
const BRANCHES_PER_COMMIT = 100;
const WARMUP_MS = 5000;
const WINDOW_MS = 30_000;

const folder = mkdtempSync(path.join(tmpdir(), "dormer-probe-"));
chmodSync(folder, 0o755);
const postgres = await startPostgres(path.join(folder, "postgres"), path.join(folder, "log"));
const { url } = postgres;

/** As many records and bytes as a turn of the `turns` workload writes. */
function turnOf(runId) {
  const event = (type) => JSON.stringify({ type, messageId: `${runId}-1`, text: "x".repeat(35) });
  const events = Array.from({ length: 12 }, (_, index) => event(`EVENT_NUMBER_${index}`));
  const others = ["input", "begin", "patch", "end"].map((kind) => `["${kind}","${runId}",{}]`);
  return { records: [...others, ...events], events: events.length };
}

async function joinAs(node) {
  const store = await openPostgresStore({ url, node: () => node });
  const connection = await openConnection({ url });
  await connection.query("INSERT INTO nodes (id, expires_at) VALUES ($1, 'infinity')", [node]);
  await connection.end();
  const claims = [];
  for (let index = 0; index < BRANCHES_PER_COMMIT; index++) {
    const id = `${node}-${index}`;
    const session = { id, userId: id, createdAt: 0, lastActivity: 0, metadata: {} };
    await store.createSession(session, { key: id, id: "main" });
    claims.push(await store.claim(id, "main"));
  }
  return { store, claims };
}

let turns = 0;
let isOver = false;

async function keepCommitting({ store, claims }) {
  for (let count = 0; !isOver; count++) {
    const summary = { lastActivity: Date.now(), messageCount: 0, wakeAt: null, pinnedBundle: null };
    const appends = claims.map(({ branch: { key }, epoch }) => {
      const runId = crypto.randomUUID();
      const { records, events } = turnOf(runId);
      const start = { position: count * records.length, sequence: count * events };
      return { key, epoch, start, records, summary, marks: [[`input:${count}`, runId]] };
    });
    if ((await store.commit(appends)).length > 0) throw new Error("An append was refused.");
    turns += appends.length;
  }
  await store.close();
}

const nodes = await Promise.all(Array.from({ length: NODES }, (_, n) => joinAs(`node-${n}`)));
const running = Promise.all(nodes.map(keepCommitting));
const meter = cpuMeter(() => processTree(postgres.pid));
await sleep(WARMUP_MS);
const before = { turns, cpuMs: meter.readMs(), time: performance.now() };
await sleep(WINDOW_MS);
const stored = turns - before.turns;
const rate = Math.round((1000 * stored) / (performance.now() - before.time));
const cpuUs = Math.round((1000 * (meter.readMs() - before.cpuMs)) / stored);
console.log(`${rate} turns a second, at ${cpuUs} µs of PostgreSQL's CPU each`);

isOver = true;
meter.stop();
await running;
await postgres.stop();
rmSync(folder, { recursive: true });
