import { expect, it } from "vitest";
import { startServer } from "../../src/server/index.js";
import { serveWithUsers } from "../server/with-users.js";
import { scratchFolder, serve } from "../support/server.js";
import { conversation, request } from "../support/wire.js";
import { pathsOf, sandboxFolder } from "./support.js";

it("lets the owner browse and download every version, and nobody else", async () => {
  const { user, stranger } = await serveWithUsers(sandboxFolder());
  const chat = await user.chat.open({ agentId: "agent", session: { id: "s" } });
  const path = "out/a b&c?#.txt";
  for (const text of ["one", "two"]) {
    const { runtimeRunId } = await chat.submitText(JSON.stringify(["writeFile", path, text]));
    await chat.waitForRun(runtimeRunId);
  }
  const box = ["s", "main", "work"];

  expect(await user.listSandboxes("s", "main")).toEqual([{ name: "work", version: 2 }]);
  expect(pathsOf(await user.listSandboxFiles(...box))).toEqual(["out"]);
  expect(pathsOf(await user.listSandboxFiles(...box, { recursive: true }))).toEqual(["out", path]);
  expect(await (await user.downloadSandboxFile(...box, path)).text()).toBe("two");
  expect(await (await user.downloadSandboxFile(...box, path, { version: 1 })).text()).toBe("one");
  expect(await user.getSandboxHistory(...box, { limit: 1 })).toMatchObject([{ version: 2 }]);
  expect(await user.getSandboxDiff(...box, { from: 1 })).toEqual([{ path, change: "modified" }]);

  for (const look of [
    () => stranger.listSandboxes("s", "main"),
    () => stranger.listSandboxFiles(...box),
    () => stranger.downloadSandboxFile(...box, path),
    () => stranger.getSandboxHistory(...box),
    () => stranger.getSandboxDiff(...box, { from: 0 }),
  ]) {
    await expect(look()).rejects.toThrow('There is no session "s"');
  }
});

it("serves a page as a download, and refuses what is not in the workspace", async () => {
  const server = await serve(sandboxFolder());
  await conversation(server).turn(JSON.stringify(["writeFile", "a.html", "<script></script>"]));
  const base = `${server.url}/sessions/s/branches/main/sandboxes`;

  const { headers } = await fetch(`${base}/work/file?path=a.html`);
  expect(headers.get("content-disposition")).toBe("attachment; filename*=UTF-8''a.html");
  expect(headers.get("content-security-policy")).toContain("sandbox");
  for (const [route, code] of [
    ["work/file?path=../../../../dormer.db", "InvalidInput"],
    [`work/file?path=${server.data}/dormer.db`, "InvalidInput"],
    ["work/file?path=b", "ContentNotFound"],
    ["work/files?version=2", "VersionNotFound"],
    ["other/files", "ContentNotFound"],
  ]) {
    expect((await request(`${base}/${route}`)).body.code).toBe(code);
  }
});

it("exports every version of a user's sandboxes, with each blob once", async () => {
  const server = await serve(sandboxFolder());
  const chat = conversation(server);
  for (const call of [
    ["writeFile", "a", "one"],
    ["writeFile", "b", "one"],
    ["remove", "a"],
  ]) {
    await chat.turn(JSON.stringify(call));
  }
  const { userId } = (await request(`${server.url}/sessions/s`)).body;
  const text = await (await fetch(`${server.url}/users/${userId}/export`)).text();
  const lines = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const [blob, ...versions] = lines.filter(({ type }) => type.startsWith("sandbox"));

  expect(blob).toMatchObject({ type: "sandboxBlob", base64: btoa("one") });
  expect(versions).toMatchObject([
    { sandbox: "work", version: 1, changes: [["a", { hash: blob.hash }]] },
    { version: 2, changes: [["b", { hash: blob.hash }]] },
    { version: 3, cause: "remove a", changes: [["a", null]] },
  ]);
});

it("does not start with a read-only folder that is missing, too wide, or the data's", async () => {
  const data = scratchFolder();
  for (const [folder, problem] of [
    [`${data}/missing`, "no such folder"],
    ["/", "Name only the folder"],
    [data, "part of the data folder"],
  ]) {
    await expect(startServer({ data, port: 0, sandboxFolders: [folder] })).rejects.toThrow(problem);
  }
});
