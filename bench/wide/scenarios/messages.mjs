import assert from "node:assert/strict";
import { newChat, say, send, visit } from "../lib/chats.mjs";

export const title = "Messages on a branch";
export const sizes = [1000, 100_000];

const MESSAGES_PER_TURN = 100;

export async function run({ server, meter, size }) {
  const client = await server.client("user");
  const chat = newChat(client);
  const { sessionId } = chat;
  await chat.subscribeLive();
  for (let count = 0; count < size; count += MESSAGES_PER_TURN) {
    await send(chat, "add_messages", MESSAGES_PER_TURN);
  }
  await meter.median("A turn", 100, () => say(chat));
  await meter.median("A turn that reads the last 100", 20, () => send(chat, "read_history"));
  await chat.disconnectLive();

  await server.restart();
  await visit(newChat(client));
  await meter.once("Connect, wake and a turn", () => visit(chat));
  await meter.median("Show the latest page", 10, async () => {
    (await chat.watch({ limit: 500 })).close();
  });
  const messages = await meter.heavy("Read them all", () =>
    client.getBranchMessages(sessionId, "main"),
  );
  assert(messages.length > size);
  await meter.heavy("List the runs", () => chat.getRuns());
  await meter.heavy("Fork in the middle", () =>
    client.forkBranch(sessionId, "main", { agentId: "wide", fromMessageId: messages[size / 2].id }),
  );
  await meter.heavy("Delete the session", () => client.deleteSession(sessionId));
}
