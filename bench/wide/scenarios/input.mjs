import { randomBytes } from "node:crypto";
import { newChat, say, visit } from "../lib/chats.mjs";

export const title = "One input, in MB";
export const sizes = [0.1, 8];

export async function run({ server, meter, size }) {
  const chat = newChat(await server.client("user", "sse"));
  const text = randomBytes((size * 1e6) / 2).toString("hex");
  await chat.subscribeLive();
  await meter.heavy("Its turn", () => say(chat, text));
  await chat.disconnectLive();
  await meter.heavy("The next turn", () => visit(chat));
}
