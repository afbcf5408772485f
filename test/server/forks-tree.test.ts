import { describe, expect, it } from "vitest";
import { request, until } from "../support/wire.js";
import { cacheFiles } from "./cubbies-support.js";
import { branchOn, chatOf } from "./forks-support.js";

const create = (server, body, sessionId = "s") =>
  request(`${server.url}/agents/agent/sessions/${sessionId}/branches`, "POST", body);
const listed = async (server) =>
  (await request(`${server.url}/sessions/s/branches`)).body.map(({ id }) => id);
const read = async (branch) => (await branch.call("GET")).body;
const siblings = async (branch) => (await branch.call("GET", "/siblings")).body.map(({ id }) => id);

describe("a new root branch", () => {
  it("starts empty, is named after its id, and cannot take one that is in use", async () => {
    const { server, main } = await chatOf("a");
    expect(await create(server, { branchId: "root" })).toMatchObject({
      status: 201,
      body: {
        id: "root",
        name: "root",
        messageCount: 0,
        isOriginal: true,
        siblingIndex: 0,
        totalSiblings: 1,
      },
    });
    expect(await branchOn(server, "root").say("x")).toBe("x = x");
    expect((await create(server, { branchId: "root" })).status).toBe(409);
    const fromMessageId = (await main.messages())[0].id;
    expect((await main.post("fork", { fromMessageId, newBranchId: "root" })).status).toBe(409);
    const { id } = (await create(server, {})).body;
    expect(await listed(server)).toEqual(["main", "root", id]);
  });

  it("is never made by naming it", async () => {
    const { server } = await chatOf("a");
    const missing = branchOn(server, "missing");
    const answers = [
      await create(server, {}, "nobody"),
      await missing.post("inputs", { text: "x" }),
      await missing.post("fork", { fromMessageId: "x" }),
      await missing.call("PATCH", "", {}),
      await missing.call("DELETE"),
      ...(await Promise.all(
        ["", "/siblings", "/events"].map((route) => missing.call("GET", route)),
      )),
    ];
    expect(answers.map(({ status }) => status)).toEqual(answers.map(() => 404));
  });
});

it("replaces a branch's tags and merges its metadata, and it is still a fork", async () => {
  const { server, main } = await chatOf("a");
  const details = { name: "Try", description: "kept", tags: ["x"], metadata: { a: 1, b: 2 } };
  const fork = await main.forkAfter("fork", 1, details);
  expect(fork.body).toMatchObject(details);
  const { body } = await fork.call("PATCH", "", { tags: ["y"], metadata: { a: null, c: 3 } });
  expect(body).toEqual({ ...fork.body, tags: ["y"], metadata: { b: 2, c: 3 } });
  await server.restart();
  expect(await read(fork)).toEqual(body);
  expect(await fork.say("b")).toBe("a,b = a,b");
});

it("groups a source with its forks from one message", async () => {
  const { main } = await chatOf("a", "b");
  const [one, two, three] = [
    await main.forkAfter("one", 1),
    await main.forkAfter("two", 1),
    await main.forkAfter("three", 1),
  ];
  expect(await read(two)).toMatchObject({
    isOriginal: false,
    forkedFrom: "main",
    originalBranchId: "main",
    forkedAtMessageId: (await main.messages())[1].id,
    forkedAtMessageIndex: 1,
    messageCount: 2,
    siblingIndex: 2,
    totalSiblings: 4,
    previousSiblingId: "one",
    nextSiblingId: "three",
  });

  const late = await main.forkAfter("late", 3);
  expect(await read(main)).toMatchObject({
    childBranches: ["one", "two", "three", "late"],
    totalForks: 4,
    siblingIndex: 0,
    totalSiblings: 2,
    nextSiblingId: "late",
  });
  expect([await siblings(late), await siblings(main)]).toEqual([
    ["main", "late"],
    ["main", "late"],
  ]);

  const nested = await one.forkAfter("nested", 0);
  expect(nested.body.ancestors).toEqual({ 0: "main", 1: "one" });
  expect(await siblings(nested)).toEqual(["one", "nested"]);
  expect(await read(one)).toMatchObject({ siblingIndex: 1, totalSiblings: 4, totalForks: 1 });

  await two.call("DELETE");
  expect(await read(three)).toMatchObject({
    siblingIndex: 2,
    totalSiblings: 3,
    previousSiblingId: "one",
  });
});

describe("deleting a branch", () => {
  it("spares main, and takes forks along only when asked", async () => {
    const { server, main } = await chatOf("a");
    const parent = await main.forkAfter("parent", 1);
    await parent.say("b");
    const [child, other] = [await parent.forkAfter("child", 3), await main.forkAfter("other", 1)];
    await child.say("c");
    const refusal = async (branch, query) => {
      const { status, body } = await branch.call("DELETE", query);
      return [status, ...Object.keys(body.errors)];
    };
    expect(await refusal(main, "?recursive=true")).toEqual([400, "ProtectedBranch"]);
    expect(await refusal(parent, "")).toEqual([400, "HasChildren"]);

    expect(cacheFiles(server)).toHaveLength(3);
    expect((await parent.call("DELETE", "?recursive=true")).status).toBe(204);
    expect(await listed(server)).toEqual(["main", "other"]);
    await expect.poll(() => cacheFiles(server)).toHaveLength(1);
    expect(await other.say("x")).toBe("a,x = a,x");
    expect(await (await main.forkAfter("parent", 0)).say("y")).toBe("y = y");
  });

  it("ends its turn and its streams, and not its source's", async () => {
    const { main } = await chatOf("a");
    const fork = await main.forkAfter("fork", 1);
    const [forkStream, mainStream] = [await fork.listen("sse"), await main.listen("ws")];
    await fork.send("wait");
    await forkStream.heard("PERMISSION_REQUEST");
    expect((await fork.call("DELETE")).status).toBe(204);
    await until(() => forkStream.isClosed);
    await mainStream.heardEnd(await main.send("b"));
    expect((await main.texts()).at(-1)).toBe("a,b = a,b");
  });
});
