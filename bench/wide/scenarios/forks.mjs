import assert from "node:assert/strict";
import { newChat, say, send, visit } from "../lib/chats.mjs";

export const title = "Depth of forks";
export const sizes = [2, 200];

export async function run({ server, meter, size }) {
  const client = await server.client("user");
  const chat = newChat(client);
  const conversation = await chat.watch({ limit: 100 });
  async function deepen() {
    await send(chat, "add_rows", { count: 1 });
    await say(chat);
    const { runtimeRunId } = await chat.edit(conversation.messages.at(-2).id, "Edited");
    await chat.waitForRun(runtimeRunId);
  }
  for (let depth = 1; depth < size; depth++) await deepen();
  await meter.once("Two turns and an edit, at the deepest", deepen);
  await meter.median("A turn", 100, () => say(chat));
  conversation.close();

  await server.restart();
  await visit(newChat(client));
  const { sessionId, branchId } = chat;
  await meter.once("Connect, wake and a turn", () => visit(chat));
  await meter.median("Read the transcript", 5, () => client.getBranchMessages(sessionId, branchId));
  await meter.median("List the branches", 5, async () => {
    assert.equal((await client.listBranches(sessionId)).length, size + 1);
  });
  await meter.heavy("Delete the session", () => client.deleteSession(sessionId));
}
