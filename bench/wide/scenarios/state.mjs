import assert from "node:assert/strict";
import { newChat, say, send, visit } from "../lib/chats.mjs";

export const title = "State, in MB";
export const sizes = [0.1, 10];

const ITEMS_PER_MB = 5000;
const ITEMS_PER_TURN = 500;

export async function run({ server, meter, size }) {
  const client = await server.client("user");
  const chat = newChat(client);
  await chat.subscribeLive();
  await meter.heavy("Build it, 100 KB a turn", async () => {
    for (let count = 0; count < size * ITEMS_PER_MB; count += ITEMS_PER_TURN) {
      await send(chat, "add_items", ITEMS_PER_TURN);
    }
  });
  await meter.median("A turn that changes one item", 200, () => send(chat, "change_item"));
  await say(chat);
  await chat.disconnectLive();

  await server.restart();
  await meter.heavy("Connect, wake and a turn", () => visit(chat));
  const conversation = await meter.heavy("Show it in a page", () => chat.watch({ limit: 20 }));
  assert.equal(conversation.state.items.length, size * ITEMS_PER_MB);
  const fromMessageId = conversation.messages.at(-1).id;
  conversation.close();
  await meter.heavy("Fork", () =>
    client.forkBranch(chat.sessionId, "main", { agentId: "wide", fromMessageId }),
  );
}
