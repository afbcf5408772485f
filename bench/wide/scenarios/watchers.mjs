import { randomUUID } from "node:crypto";
import { inParallel, say } from "../lib/chats.mjs";

export const title = "Watchers of one branch";
export const sizes = [10, 1000];

export async function run({ server, meter, size }) {
  const ids = { agentId: "wide", sessionId: randomUUID() };
  const sender = (await server.client("user")).chat.session(ids);
  await sender.subscribeLive();

  for (const [name, transport] of Object.entries({ WebSocket: "websocket", SSE: "sse" })) {
    let onRunEnd;
    const watchers = await inParallel(size, 20, async () => {
      const client = await server.client("user", transport);
      client.on("BRANCH_RUN_COMPLETED", () => onRunEnd());
      await client.start(ids);
      return client;
    });
    async function turnSeenByAll() {
      let left = size;
      const seen = new Promise((resolve) => (onRunEnd = () => --left === 0 && resolve()));
      await Promise.all([say(sender), seen]);
    }
    await meter.median(`A turn, until all have it by ${name}`, 20, turnSeenByAll);
    await meter.heavy(`20 such turns by ${name}`, () => inParallel(20, 1, turnSeenByAll));
    for (const client of watchers) await client.stop();
  }
  await sender.disconnectLive();
}
