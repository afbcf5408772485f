// A Dormer server that tells its parent its URL, and then its live memory at each message.
import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "../../dist/server/index.js";

const [data, agent] = process.argv.slice(2);
const server = await startServer({ data, agents: [agent], port: 0 });

process.on("message", async () => {
  // What one collection finalises, the next frees.
  for (let round = 0; round < 3; round++) await sleep(100).then(() => globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  process.send(heapUsed + external);
});
process.on("disconnect", () => server.close().then(() => process.exit()));
process.send(server.url);
