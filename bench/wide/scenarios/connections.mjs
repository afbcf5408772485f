import { setTimeout as sleep } from "node:timers/promises";
import { cpuMeter } from "../../lib/processes.mjs";
import { inParallel, newChat, say } from "../lib/chats.mjs";

export const title = "Idle connections";
export const sizes = [1000, 10_000];

/** The server pings each connection every 15 s. */
const IDLE_SECONDS = 15;

export async function run({ server, meter, size }) {
  // The process that the deploy started would end in the middle of the reading.
  await server.restart();
  const clients = await inParallel(size, 20, (index) => server.client(`user-${index}`));
  await meter.memoryEach("Memory for each, with its session", size, () =>
    inParallel(size, 50, (index) => newChat(clients[index]).subscribeLive()),
  );

  const cpu = cpuMeter(() => [server.pid]);
  const before = cpu.readMs();
  await meter.heavy(`${IDLE_SECONDS} s of nothing`, () => sleep(IDLE_SECONDS * 1000));
  meter.record("CPU time in those, with the other's stream", cpu.readMs() - before, "ms");
  cpu.stop();

  const chat = newChat(await server.client("user"));
  await chat.subscribeLive();
  await meter.median("A turn", 200, () => say(chat));
  await chat.disconnectLive();
  for (const client of clients) await client.stop();
}
