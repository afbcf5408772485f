import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { inParallel, newChat, send, visit } from "../lib/chats.mjs";

export const title = "A file, in MiB";
export const sizes = [1, 32];

export async function run({ server, meter, size }) {
  const client = await server.client("user");
  const chat = newChat(client);
  await visit(chat);
  const branch = [chat.sessionId, "main"];
  const blob = new Blob([randomBytes(size * 2 ** 20)]);
  const upload = () => client.uploadContent(...branch, blob);

  const { contentId } = await meter.heavy("Upload it", upload);
  const copy = await meter.heavy("Download it", () => client.downloadContent(...branch, contentId));
  assert.equal(copy.size, blob.size);
  await meter.heavy("A turn that reads it", () => send(chat, "read_file", contentId));
  await meter.heavy("A turn that writes one", () => send(chat, "write_file", blob.size));
  await meter.heavy("Delete it", () => client.deleteContent(...branch, contentId));
  await inParallel(7, 1, upload);
  await meter.heavy("Delete a session with 8 of them", () => client.deleteSession(chat.sessionId));
}
