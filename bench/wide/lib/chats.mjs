import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";

export const agentFolder = (name) => fileURLToPath(new URL(`../agents/${name}`, import.meta.url));

export const newChat = (client, agentId = "wide") =>
  client.chat.session({ agentId, sessionId: randomUUID() });

async function completed(chat, sending) {
  const { runtimeRunId } = await sending;
  const { cancelled, errorMessage } = await chat.waitForRun(runtimeRunId);
  assert(!cancelled && errorMessage === undefined, `The turn failed: ${errorMessage}`);
}

/** These two resolve when the turn has ended well. */
export const say = (chat, text = "Hello") => completed(chat, chat.submitText(text));
export const send = (chat, type, payload) => completed(chat, chat.sendEvent(type, payload));

/** Connects, has one turn, and disconnects. */
export async function visit(chat) {
  await chat.subscribeLive();
  await say(chat);
  await chat.disconnectLive();
}

/** Calls `work` with each number below `count`, `width` at a time, and gives the results. */
export async function inParallel(count, width, work) {
  const results = [];
  let next = 0;
  async function lane() {
    while (next < count) {
      const index = next++;
      results[index] = await work(index);
    }
  }
  await Promise.all(Array.from({ length: width }, lane));
  return results;
}
