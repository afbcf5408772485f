import { createHash, randomBytes } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { serveKillable } from "../support/killable.js";
import { onMessage } from "../support/server.js";
import { itOnSqlite } from "../support/stores.js";
import { upstream } from "../support/upstream.js";
import { request } from "../support/wire.js";
import { report, start } from "./fixtures.js";

const MAX_BYTES = 32 * 2 ** 20;

/** Reports the text of the file whose id it is sent, or else of its attachment. */
const READER = onMessage(
  report("new TextDecoder().decode(await ctx.files.read(input.attachments[0] ?? input.text))"),
);

async function withFiles(source = READER, ...rest) {
  const { server, chat } = await start(source, ...rest);
  const client = new AgentClient(server.url);
  await client.createSession({ sessionId: "s" });
  const upload = (data, name = "a.txt", type = "") =>
    client.uploadContent("s", "main", new Blob([data], { type }), name);
  const fileUrl = ({ contentId }) => `${server.url}/sessions/s/branches/main/content/${contentId}`;
  const sendFile = ({ contentId }) =>
    chat.turn({ type: "USER_TEXT_INPUT", text: "", attachments: [contentId] });
  const textOn = async (branchId, { contentId }) =>
    (await client.downloadContent("s", branchId, contentId)).text();
  const forkAt = ({ messages, events }, newBranchId, branchId = "main") => {
    const { messageId } = events.find(({ type }) => type === "MESSAGE_STARTED");
    const fromMessageId = messages.at(-1)?.id ?? messageId;
    return client.forkBranch("s", branchId, { agentId: "agent", fromMessageId, newBranchId });
  };
  return { server, chat, client, upload, fileUrl, sendFile, textOn, forkAt };
}

describe("the content routes", () => {
  it("give back every byte, under any name, after a restart", async () => {
    const { server, client, upload, fileUrl } = await withFiles();
    const bytes = Uint8Array.from({ length: 70_000 }, (_, index) => index);
    const names = ["../é (1)'.bin", `${"😀".repeat(200)}.bin`, "a;b=c.bin"];
    const files = [];
    for (const name of names) files.push(await upload(bytes, name));
    const empty = await upload("");
    await server.restart();

    expect(await client.listContent("s", "main")).toEqual([...files, empty]);
    expect(files[0].name).toBe(names[0]);
    for (const file of files) {
      const response = await fetch(fileUrl(file));
      expect(Buffer.from(await response.arrayBuffer()).equals(bytes)).toBe(true);
      const [, encoded] = response.headers.get("content-disposition").split("UTF-8''");
      expect(decodeURIComponent(encoded)).toBe(file.name);
    }
    expect(await (await fetch(fileUrl(empty))).text()).toBe("");
  });

  it("show inline only what cannot run", async () => {
    const { upload, fileUrl } = await withFiles();
    const cases = [
      ["a.PNG", "", "image/png", "inline"],
      ["a.html", "", "text/html", "attachment"],
      ["a.png", "image/svg+xml", "image/svg+xml", "attachment"],
      ["a", "image/png,text/html", "application/octet-stream", "attachment"],
      ["a.constructor", "", "application/octet-stream", "attachment"],
    ];
    for (const [name, given, type, disposition] of cases) {
      const { headers } = await fetch(fileUrl(await upload("x", name, given)));
      expect(Object.fromEntries(headers)).toMatchObject({
        "content-type": type,
        "content-disposition": expect.stringMatching(`^${disposition};`),
        "content-security-policy": expect.stringContaining("sandbox"),
        "x-content-type-options": "nosniff",
        "cache-control": "no-store",
      });
    }
  });

  it("give the range that a player asks for, and the whole file for any other", async () => {
    const { client, upload } = await withFiles();
    const { contentId } = await upload("0123456789", "a.mp4");
    const { url } = await client.getContentUrl("s", "main", contentId);
    const get = async (headers) => {
      const response = await fetch(url, { headers });
      return [response.status, response.headers.get("content-range"), await response.text()];
    };
    expect((await fetch(url)).headers.get("accept-ranges")).toBe("bytes");
    expect(await get({ range: "bytes=0-1" })).toEqual([206, "bytes 0-1/10", "01"]);
    expect(await get({ range: "bytes=7-" })).toEqual([206, "bytes 7-9/10", "789"]);
    expect(await get({ range: "bytes=9-99" })).toEqual([206, "bytes 9-9/10", "9"]);
    expect(await get({ range: "bytes=-2" })).toEqual([206, "bytes 8-9/10", "89"]);
    expect(await get({ range: "bytes=-99" })).toEqual([206, "bytes 0-9/10", "0123456789"]);
    for (const range of ["bytes=10-", "bytes=-0", "bytes=5-2", `bytes=${"9".repeat(400)}-`]) {
      expect(await get({ range })).toEqual([416, "bytes */10", expect.stringMatching("10 bytes")]);
    }
    const whole = [200, null, "0123456789"];
    for (const range of ["bytes=0-1,4-5", "bytes=-", "lines=1-2", "bytes=a-b"]) {
      expect(await get({ range })).toEqual(whole);
    }
    expect(await get({ range: "bytes=0-1", "if-range": '"other"' })).toEqual(whole);
  });

  it.each([1, 3 * 2 ** 20])(
    "keep a name and type as a form gave them, for %i bytes",
    async (size) => {
      const { client, upload } = await withFiles();
      const bytes = randomBytes(size);
      for (const name of ['a "b"; c.txt', "naïve 日本語.txt", "a\\b.txt"]) {
        const file = await upload(bytes, name, "text/plain; charset=utf-16");
        expect(file).toMatchObject({ name, contentType: "text/plain; charset=utf-16" });
        const copy = await client.downloadContent("s", "main", file.contentId);
        expect(bytes.equals(new Uint8Array(await copy.arrayBuffer()))).toBe(true);
      }
    },
  );

  it.each([1, 3 * 2 ** 20])(
    "refuse a form of %i bytes that is cut short, or has no file",
    async (size) => {
      const { server, client } = await withFiles();
      const part = (rest) =>
        `--b\r\nContent-Disposition: form-data; ${rest}\r\n\r\n${"x".repeat(size)}\r\n`;
      const file = part('name="file"; filename="a"');
      const headers = { "content-type": "multipart/form-data; boundary=b" };
      const post = (body) =>
        fetch(`${server.url}/sessions/s/branches/main/content`, { method: "POST", headers, body });
      for (const body of [file, `${part('name="file"')}--b--`]) {
        expect((await (await post(body)).json()).code).toBe("InvalidUpload");
      }
      expect(await client.listContent("s", "main")).toEqual([]);
      expect((await post(`${part('name="a"')}${file}--b--`)).status).toBe(201);
    },
  );

  it("refuse what is not a file, too large, or for no branch", async () => {
    const { server, client, upload } = await withFiles();
    const post = (session) =>
      request(`${server.url}/sessions/${session}/branches/main/content`, "POST", {});
    expect((await post("s")).body.code).toBe("InvalidUpload");
    expect((await post("none")).status).toBe(404);
    await expect(upload(new Uint8Array(MAX_BYTES + 1))).rejects.toMatchObject({ statusCode: 413 });
    expect(await client.listContent("s", "main")).toEqual([]);
  });
});

describe("a signed URL", () => {
  it("works across a restart, until it expires", async () => {
    const { server, client, upload } = await withFiles();
    const { url, expiresAt } = await client.getContentUrl(
      "s",
      "main",
      (await upload("x")).contentId,
    );
    await server.restart();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(expiresAt) - 1 });
    onTestFinished(() => vi.useRealTimers());
    expect(await (await fetch(url)).text()).toBe("x");
    vi.setSystemTime(Date.parse(expiresAt));
    expect((await request(url)).body).toMatchObject({
      status: 403,
      title: expect.stringContaining("expired"),
    });
  });

  it("serves only its own file, and not once that is deleted", async () => {
    const { client, upload } = await withFiles();
    const files = [await upload("a"), await upload("b")];
    const [first, second] = await Promise.all(
      files.map(async ({ contentId }) => (await client.getContentUrl("s", "main", contentId)).url),
    );
    const mixed = first.slice(0, first.lastIndexOf(".")) + second.slice(second.lastIndexOf("."));
    for (const url of [mixed, first.slice(0, -1)]) expect((await request(url)).status).toBe(403);
    await client.deleteContent("s", "main", files[0].contentId);
    expect((await request(first)).status).toBe(404);
    await client.deleteSession("s");
    expect((await request(second)).status).toBe(404);
  });
});

describe("an agent", () => {
  it("reads its own branch's files, and no other's", async () => {
    const { chat, client, upload, sendFile } = await withFiles();
    expect((await sendFile(await upload("héllo"))).emitted).toEqual(["héllo"]);

    await client.createSession({ sessionId: "other" });
    const { contentId } = await client.uploadContent("other", "main", new Blob(["private"]));
    expect((await chat.turn(contentId)).emitted).toEqual([expect.stringContaining("has no file")]);
    const input = { type: "USER_TEXT_INPUT", text: "x", attachments: [contentId] };
    expect((await chat.post("inputs", input)).body.code).toBe("ContentNotFound");
  });

  it("reads a file of several parts, or of none, and reads it again after a crash", async () => {
    const service = await upstream();
    const source = onMessage(`
      const bytes = await ctx.files.read(input.attachments[0]);
      await fetch("${service.url}/hold");
      const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
      await ctx.emit("read", [...digest]);`);
    const { server, chat, upload, sendFile } = await withFiles(
      source,
      service.allowed,
      serveKillable,
    );
    const digestOf = (bytes) => [...createHash("sha256").update(bytes).digest()];
    const [large, empty] = [randomBytes(2 * 2 ** 20 + 1), Buffer.alloc(0)];
    const attachments = [(await upload(large)).contentId];
    const emptyFile = await upload(empty);
    const runId = await chat.send({ type: "USER_TEXT_INPUT", text: "", attachments });
    await service.received("/hold");
    await server.crash();
    service.release();

    expect((await chat.completed(runId)).emitted).toEqual([digestOf(large)]);
    expect((await sendFile(emptyFile)).emitted).toEqual([digestOf(empty)]);
  });

  it("is told what is wrong with a file, and carries on", async () => {
    const { chat, client } = await withFiles(
      onMessage(`
        ${report(`ctx.files.write("big", new Uint8Array(${MAX_BYTES + 1}))`)}
        ${report(`ctx.files.write("a", { not: "bytes" })`)}
        ${report(`ctx.files.read(input.attachments[0])`)}`),
    );
    expect((await chat.turn()).emitted).toEqual([
      expect.stringContaining(`${MAX_BYTES} bytes at most`),
      expect.stringContaining("a string or a Uint8Array"),
      expect.stringContaining("Pass one of input.attachments"),
    ]);
    expect(await client.listContent("s", "main")).toEqual([]);
  });

  it("writes and attaches a file once, across a crash", async () => {
    const service = await upstream();
    const source = onMessage(`
      const file = await ctx.files.write("report.csv", "a,b");
      const message = await ctx.sendMessage("Here");
      await message.attach(file);
      await fetch("${service.url}/hold");
      await ctx.emit("read", (await ctx.files.read(file)).length);`);
    const { server, chat } = await withFiles(source, service.allowed, serveKillable);
    const runId = await chat.send("go");
    await service.received("/hold");
    await chat.logged("CONTENT_ADDED", ({ content }) => content.$type === "uri");
    await server.crash();
    service.release();

    expect((await chat.completed(runId)).emitted).toEqual([3]);
    const client = new AgentClient(server.url);
    const [, reply] = await client.getBranchMessages("s", "main");
    expect(reply.attachments).toMatchObject([{ name: "report.csv", contentType: "text/csv" }]);
    expect(await client.listContent("s", "main")).toMatchObject(reply.attachments);
  });
});

describe("a fork", () => {
  it("has the files of its fork point, whatever its source does later", async () => {
    const { client, upload, sendFile, textOn, forkAt } = await withFiles();
    const early = await upload("early");
    const turn = await sendFile(early);
    await upload("late");
    await forkAt(turn, "fork");
    await forkAt(turn, "grandchild", "fork");
    await client.deleteContent("s", "main", early.contentId);

    expect(await client.listContent("s", "fork")).toEqual([early]);
    await client.deleteContent("s", "fork", early.contentId);
    expect(await textOn("grandchild", early)).toBe("early");
  });

  it("takes none of its source's files with it", async () => {
    const { client, upload, sendFile, textOn, forkAt } = await withFiles();
    const file = await upload("kept");
    await forkAt(await sendFile(file), "fork");
    await client.deleteContent("s", "fork", file.contentId);
    await client.deleteBranch("s", "fork");
    expect(await textOn("main", file)).toBe("kept");
  });

  it("does not bring back a file that was deleted before it was made", async () => {
    const { client, upload, sendFile, textOn, forkAt } = await withFiles();
    const file = await upload("gone");
    const turn = await sendFile(file);
    await client.deleteContent("s", "main", file.contentId);
    await forkAt(turn, "fork");
    await expect(textOn("fork", file)).rejects.toThrow("may have been deleted");
  });
});

itOnSqlite("leaves no trace on disk of a deleted file, or of a deleted session's", async () => {
  const { server, client, upload } = await withFiles();
  const isOnDisk = (text) =>
    readdirSync(server.data, { withFileTypes: true }).some(
      (entry) => entry.isFile() && readFileSync(path.join(server.data, entry.name)).includes(text),
    );
  const first = await upload("first-marker");
  await upload("second-marker");
  await client.deleteContent("s", "main", first.contentId);
  await server.restart(() => {
    expect([isOnDisk("first-marker"), isOnDisk("second-marker")]).toEqual([false, true]);
  });
  await client.deleteSession("s");
  await server.close();
  expect(isOnDisk("second-marker")).toBe(false);
});
