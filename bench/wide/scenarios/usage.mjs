import assert from "node:assert/strict";
import { OperatorClient } from "../../../dist/operator/index.js";
import { inParallel } from "../lib/chats.mjs";

export const title = "Stored model calls";
export const sizes = [1000, 500_000];

const DAYS = 30;
const DAY_MS = 86_400_000;

async function addCalls(store, count) {
  const firstTime = Date.now() - DAYS * DAY_MS;
  await inParallel(count, 20_000, async (index) => {
    const id = String(index).padStart(10, "0");
    const userId = `user-${index % 100}`;
    await store.reserveUsage(userId, undefined, () => ({
      ...{ id, userId, agentId: "wide", sessionId: id, branchId: "main", runId: null },
      time: firstTime + (index / count) * DAYS * DAY_MS,
      ...{ model: "some/model", status: "completed", estimated: false },
      ...{ inputTokens: 900, outputTokens: 100, cost: 0.01, charged: { tokens: 1000, cost: 0.01 } },
    }));
  });
}

export async function run({ server, meter, size }) {
  await server.seed((store) => addCalls(store, size));
  await server.start();

  const operator = new OperatorClient({ baseUrl: server.url, token: server.key });
  const days = await meter.heavy("Sum them by day", () => operator.getUsage({ groupBy: ["day"] }));
  assert(days.length >= DAYS);
  await meter.median("Sum a user's", 10, () => operator.getUsage({ userId: "user-7" }));
  await meter.median("List the latest", 10, () => operator.listModelCalls());
}
