import { expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { onMessage } from "../support/server.js";
import { textsOf } from "./fixtures.js";
import { IDS, realServer } from "./real-server.js";

const { sessionId } = IDS;

const SHOUTER = onMessage(`
  const reply = await ctx.sendMessage(input.text + input.attachments.length);
  for (const file of input.attachments) {
    const text = new TextDecoder().decode(await ctx.files.read(file));
    await reply.attach(await ctx.files.write("loud-" + file.name, text.toUpperCase()));
  }`);

it("sends Files, Blobs and uploaded files, and reads those of a reply", async () => {
  const { openTab } = await realServer("websocket", SHOUTER);
  const { client, chat, conversation } = await openTab();
  const uploaded = await client.uploadContent(sessionId, "main", new Blob(["c"]), "c.md");
  const attachments = [new File(["héllo"], "é.txt"), new Blob(["b"]), uploaded];
  await chat.waitForRun((await chat.submitText("", { attachments })).runtimeRunId);

  const [sent, reply] = conversation.messages;
  expect(sent.attachments).toEqual([
    { contentId: expect.any(String), name: "é.txt", contentType: "text/plain", sizeBytes: 6 },
    expect.objectContaining({ name: "upload", contentType: "application/octet-stream" }),
    expect.objectContaining({ contentId: uploaded.contentId, contentType: "text/markdown" }),
  ]);
  const { contentId } = reply.attachments[0];
  const blob = await client.downloadContent(sessionId, "main", contentId);
  expect([await blob.text(), blob.type]).toEqual(["HÉLLO", "text/plain"]);
  const { url } = await chat.getContentUrl(contentId);
  expect(await (await fetch(url)).text()).toBe("HÉLLO");

  await client.deleteContent(sessionId, "main", contentId);
  expect(await client.listContent(sessionId, "main")).toHaveLength(5);
  await expect(client.downloadContent(sessionId, "main", contentId)).rejects.toMatchObject({
    serverCode: "ContentNotFound",
  });
});

it("keeps a message's files when it is edited", async () => {
  const { openTab } = await realServer("sse", SHOUTER);
  const { chat, conversation } = await openTab();
  const sent = await chat.submitText("a", { attachments: [new File(["x"], "x.txt")] });
  await chat.waitForRun(sent.runtimeRunId);
  for (const text of ["b", "c"]) {
    await chat.waitForRun((await chat.edit(conversation.messages[0].id, text)).runtimeRunId);
    const names = conversation.messages.map(({ attachments }) => attachments[0].name);
    expect([textsOf(conversation), names]).toEqual([
      [text, `${text}1`],
      ["x.txt", "loud-x.txt"],
    ]);
  }
});

it("starts a new session with a file, and lets no later input overtake it", async () => {
  const { server } = await realServer("sse", SHOUTER);
  const headers = { "Content-Type": "application/json" };
  const client = new AgentClient({ baseUrl: server.url, headers });
  const chat = client.chat.session(IDS);
  const first = chat.submitText("a", { attachments: [new Blob(["x"])] });
  const [, second] = await Promise.all([first, chat.submitText("b")]);
  await chat.waitForRun(second.runtimeRunId);
  const messages = await client.getBranchMessages(sessionId, "main");
  expect(textsOf({ messages })).toEqual(["a", "a1", "b", "b0"]);
});

it("sends nothing if a file is refused", async () => {
  const { openTab } = await realServer("sse", SHOUTER);
  const { chat } = await openTab();
  const send = (file) => chat.submitText("a", { attachments: [file] });
  await expect(send("photo.png")).rejects.toThrow("Upload a File or a Blob");
  await expect(send({ contentId: "none" })).rejects.toThrow('no file "none"');
  await expect(send(new Blob([new Uint8Array(33 * 2 ** 20)]))).rejects.toMatchObject({
    statusCode: 413,
  });
  expect(await chat.getRuns()).toEqual([]);
});
