import assert from "node:assert/strict";
import { rssBytes } from "../../lib/processes.mjs";
import { percentiles } from "../../lib/system.mjs";
import { startBystander } from "../lib/bystander.mjs";
import { newChat, visit } from "../lib/chats.mjs";
import { Crowd } from "../lib/crowd.mjs";

export const title = "Overload";
export const sizes = ["Turns that compute", "Empty turns"];

const USERS = 2000;
const STEPS = 1_000_000;
const CALIBRATION_SECONDS = 2;
const OVERLOAD_SECONDS = 10;

export async function run({ server, meter, size }) {
  const input = { type: "compute", payload: size === sizes[0] ? STEPS : 0 };
  const crowd = await Crowd.connect(server, USERS, input);
  /** How fast each of the crowd's counts rose during `load`. */
  async function ratesOf(load, seconds) {
    const { sent, completed } = crowd;
    await load(seconds * 1000);
    return { sent: (crowd.sent - sent) / seconds, done: (crowd.completed - completed) / seconds };
  }

  await crowd.closedLoop(1000, 1000);
  await crowd.settle();
  const { done: capacity } = await ratesOf((ms) => crowd.closedLoop(100, ms), CALIBRATION_SECONDS);
  await crowd.settle();
  assert.equal(crowd.refusalsMs.length, 0, "A closed loop was refused.");
  meter.record("Capacity, in a closed loop", capacity, "/s");
  meter.record("Memory before", rssBytes(server.pids) / 1e6, "MB");

  const stopBystander = await startBystander(server);
  let peakBytes = 0;
  const sampler = setInterval(() => (peakBytes = Math.max(peakBytes, rssBytes(server.pids))), 250);
  const { sent, done } = await ratesOf((ms) => crowd.openLoop(10 * capacity, ms), OVERLOAD_SECONDS);
  await meter.once("From its end until all accepted turns are done", () => crowd.settle());
  clearInterval(sampler);
  meter.record(`Offered for ${OVERLOAD_SECONDS} s, aiming at ten times that`, sent, "/s");
  meter.record("Turns done meanwhile", done, "/s", await stopBystander());
  const { p50Ms, p99Ms } = percentiles(crowd.refusalsMs);
  meter.record("A refusal, p50", p50Ms, "ms");
  meter.record("A refusal, p99", p99Ms, "ms");
  meter.record("Memory at the peak", peakBytes / 1e6, "MB");

  const client = await server.client("newcomer");
  await meter.once("A newcomer's turn afterwards", () => visit(newChat(client)));
  crowd.close();
}
