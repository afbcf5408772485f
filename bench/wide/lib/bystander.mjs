// Another user, who reads a token every 20 ms. It has a thread of its own, so that the gaps that it
// sees are the server's, and not those of the script that makes the load.
import { once } from "node:events";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";
import { AgentClient } from "../../../dist/client/index.js";
import { newChat } from "./chats.mjs";

/** Resolves once its stream flows, with a function that ends it and gives the longest gap. */
export async function startBystander(server) {
  const workerData = { baseUrl: server.url, token: await server.tokenFor("bystander") };
  const worker = new Worker(new URL(import.meta.url), { workerData });
  await once(worker, "message");
  worker.unref();
  return async () => {
    worker.postMessage("stop");
    const [longestGapMs] = await once(worker, "message");
    await worker.terminate();
    return longestGapMs;
  };
}

async function watchForGaps() {
  const client = new AgentClient({ ...workerData, transport: "websocket" });
  const chat = newChat(client);
  let onToken;
  const nextToken = () => new Promise((resolve) => (onToken = resolve));
  let lastAt;
  let longestGapMs = 0;
  client.on("TEXT_DELTA", () => {
    const now = performance.now();
    longestGapMs = Math.max(longestGapMs, now - (lastAt ?? now));
    lastAt = now;
    onToken();
  });
  await chat.subscribeLive();
  await Promise.all([nextToken(), chat.sendEvent("pace")]);
  parentPort.postMessage("flowing");

  await once(parentPort, "message");
  await nextToken();
  await chat.cancelActiveTurn();
  parentPort.postMessage(longestGapMs);
}

if (!isMainThread) await watchForGaps();
