import { newChat, say, send } from "../lib/chats.mjs";

export const title = "A cubby, in MB";
export const sizes = [1, 100];

const ROWS_PER_MB = 1000;

export async function run({ server, meter, size }) {
  const client = await server.client("user");
  const chat = newChat(client);
  const conversation = await chat.watch();
  const count = size * ROWS_PER_MB;
  const addRow = () => send(chat, "add_rows", { count: 1 });
  await addRow();
  await meter.heavy("Fill it in one statement", () => send(chat, "add_rows", { count }));
  await meter.median("A turn that adds a row", 100, addRow);
  await say(chat);
  await meter.heavy("Fork, and add a row there", async () => {
    await chat.edit(conversation.messages.at(-2).id, "Edited");
    await addRow();
  });
  await meter.heavy("Fill a user's shared one", () =>
    send(chat, "add_rows", { alias: "shared", count }),
  );
  conversation.close();
  await meter.heavy("Delete the session", () => client.deleteSession(chat.sessionId));
}
