import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { cpuMeter, rssBytes } from "../../lib/processes.mjs";
import { inParallel } from "../lib/chats.mjs";

export const title = "Schedules, none of them due";
export const sizes = [100, 100_000];

const DAY_MS = 86_400_000;
/** V8 tidies up for some seconds after a start. */
const SETTLE_SECONDS = 10;
const IDLE_SECONDS = 15;

/** Each is in a session of its own. */
async function addSchedules(store, count) {
  const now = Date.now();
  await inParallel(count, 1000, async (index) => {
    const id = `session-${index}`;
    const session = { id, userId: "user", createdAt: now, lastActivity: now, metadata: {} };
    await store.createSession(session, { key: id, id: "main" });
    const { branch, epoch } = await store.claim(id, "main");
    const at = now + DAY_MS + index;
    const records = [JSON.stringify(["schedule", { agentId: "wide", key: "later", at }])];
    const summary = { lastActivity: now, messageCount: 0, wakeAt: at, pinnedBundle: null };
    const refused = await store.commit([{ key: id, epoch, start: branch.head, records, summary }]);
    assert.deepEqual(refused, []);
    store.release(id, epoch);
  });
}

export async function run({ server, meter, size }) {
  await server.seed((store) => addSchedules(store, size));
  await meter.startUp();
  await sleep(SETTLE_SECONDS * 1000);

  const cpu = cpuMeter(() => [server.pid]);
  const before = cpu.readMs();
  await sleep(IDLE_SECONDS * 1000);
  meter.record(`CPU time in ${IDLE_SECONDS} s`, cpu.readMs() - before, "ms");
  cpu.stop();
  meter.record("Memory", rssBytes(server.pids) / 1e6, "MB");
}
