/** What a sandbox does without running a command. */
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { sandboxTools } from "../../src/sdk/index.js";
import { replying, start } from "../testing/support.js";
import { pathsOf, sandboxAgent, watchBlobs } from "./support.js";

it("writes, reads, lists and removes, and keeps it all through sleep and a crash", async () => {
  const { agent, turn, paths } = await sandboxAgent();
  await turn(async (box) => {
    await box.writeFile("src/é.txt", "\uFEFFcafé");
    await box.writeFile("/workspace/run", Uint8Array.of(0, 255), { mode: 0o755 });
    await box.writeFile("src/old/x", "");
  });
  await agent.advance("1h");
  await agent.crash();

  expect(await turn((box) => box.readFile("./src//é.txt", "utf8"))).toBe("\uFEFFcafé");
  expect(await turn((box) => box.readFile("run"))).toEqual(Uint8Array.of(0, 255));
  expect(await turn((box) => box.list())).toMatchObject([
    { path: "run", kind: "file", mode: 0o755, size: 2 },
    { path: "src", kind: "folder" },
  ]);
  expect(await turn((box) => box.remove("src/old"))).toBe(true);
  expect(await turn((box) => box.remove("src/old"))).toBe(false);
  expect(await paths()).toEqual(["run", "src", "src/é.txt"]);
});

it("makes a version of each change, and none of a write that changes nothing", async () => {
  const { turn } = await sandboxAgent();
  await turn(async (box) => {
    for (const text of ["one", "two", "two"]) await box.writeFile("a", text);
    await box.writeFile("b/c", "new");
    await box.restore(1);
  });
  expect(await turn((box) => box.history({ limit: 3 }))).toMatchObject([
    { version: 4, cause: "restore 1", changedPaths: 3, createdAt: "2030-01-01T00:00:00.000Z" },
    { version: 3, cause: "write b/c", changedPaths: 2 },
    { version: 2, cause: "write a", changedPaths: 1 },
  ]);
  expect(await turn((box) => box.history({ before: 2 }))).toMatchObject([{ version: 1 }]);
  expect(await turn((box) => box.diff(1))).toEqual([]);
  expect(await turn((box) => box.diff(1, 3))).toEqual([
    { path: "a", change: "modified" },
    { path: "b", change: "added" },
    { path: "b/c", change: "added" },
  ]);
  expect(await turn((box) => box.readFile("a", { encoding: "utf8", version: 2 }))).toBe("two");
});

it.each([
  ["leads outside", (box) => box.writeFile("../x", "")],
  ["leads outside", (box) => box.readFile("dir/../../x")],
  ["leads outside", (box) => box.list("/workspace-2")],
  ["which is a file", (box) => box.writeFile("dir/file/x", "")],
  ["is a folder", (box) => box.writeFile("dir", "")],
  ["is a folder", (box) => box.readFile(".")],
  ["has a NUL", (box) => box.writeFile("a\0b", "")],
  ["half of a character", (box) => box.writeFile("\udcff", "")],
  ["has a name over 255", (box) => box.writeFile("é".repeat(128), "")],
  ["restore(0)", (box) => box.remove("dir/..")],
  ['nothing at "missing"', (box) => box.readFile("missing")],
  ["Its latest is 1", (box) => box.restore(2)],
  ["takes a string or a Uint8Array", (box) => box.writeFile("x", 5)],
  ["mode", (box) => box.writeFile("x", "", { mode: 0o4755 })],
  ["a list of strings", (box) => box.exec([1])],
  ["sandboxes.diskBytes", (box) => box.writeFile("x", "12345678")],
  ["sandboxes.files", (box) => box.writeFile("x/y", "")],
  ["up to 64 letters", (box, ctx) => ctx.sandboxes.open("../x")],
])("refuses bad input, and changes nothing: %s", async (message, work) => {
  const { agent, turn } = await sandboxAgent({ diskBytes: 10, files: 3 });
  await turn((box) => box.writeFile("dir/file", "abc"));
  await expect(turn(work)).rejects.toThrow(message);
  expect(await agent.sandbox("work").history()).toHaveLength(1);
});

it("gives an edited message the files of its moment, and copies none", async () => {
  const agent = await start(
    replying(async (ctx, { text }) => {
      const box = await ctx.sandboxes.open("work");
      await box.writeFile(text, "the same bytes");
      return pathsOf(await box.list()).join();
    }),
  );
  const blobs = watchBlobs(agent);
  for (const text of ["a", "b", "c"]) await agent.send(text);
  const fork = await agent.edit(agent.messages[2].id, "x");

  expect(fork.lastTurn.text).toBe("a,x");
  expect(await fork.sandbox("work").readFile("x", "utf8")).toBe("the same bytes");
  expect((await agent.send("d")).text).toBe("a,b,c,d");
  expect((await (await agent.session()).send("e")).text).toBe("e");
  expect(blobs.added).toHaveLength(2);
});

it("keeps what wakes a conversation small, however many files and versions there are", async () => {
  const { agent, turn } = await sandboxAgent();
  await turn((box) =>
    Promise.all(Array.from({ length: 2000 }, (_, n) => box.writeFile(`f${n}`, `${n}`))),
  );
  await agent.crash();
  expect(agent.tab.ledger.snapshot().length).toBeLessThan(1000);
  expect(await turn((box) => box.readFile("f0", "utf8"))).toBe("0");
  expect(await turn((box) => box.list())).toHaveLength(2000);
});

it("agrees with a plain model at every version, after a reload", async () => {
  const path = fc.constantFrom("a", "b", "d/a", "d/b");
  const step = fc.oneof(
    fc.tuple(fc.constant("write"), path, fc.constantFrom("1", "2", "3")),
    fc.tuple(fc.constant("remove"), fc.oneof(path, fc.constant("d"))),
    fc.tuple(fc.constant("restore"), fc.nat()),
  );
  const { agent, turn } = await sandboxAgent();
  const models = [{}];
  await turn(async (box) => {
    for (const [kind, target, text] of await fc.sample(step, { seed: 7, numRuns: 120 })) {
      let next = { ...models.at(-1) };
      if (kind === "write") {
        await box.writeFile(target, text);
        next[target] = text;
      } else if (kind === "remove") {
        await box.remove(target);
        for (const name in next) if (name.startsWith(target)) delete next[name];
      } else {
        await box.restore(target % models.length);
        next = models[target % models.length];
      }
      models[(await box.history({ limit: 1 }))[0]?.version ?? 0] = next;
    }
  });
  await agent.crash();

  const stored = await turn((box) =>
    Promise.all(
      models.map(async (_, version) => {
        const files = {};
        for (const { path, kind } of await box.list("", { recursive: true, version })) {
          if (kind === "file")
            files[path] = await box.readFile(path, { encoding: "utf8", version });
        }
        return files;
      }),
    ),
  );
  expect(models.length).toBeGreaterThan(50);
  expect(stored).toEqual(models);
});

it("applies a model's edits in order, and tells it when one does not fit", async () => {
  const edit = (oldText, newText) => ({
    name: "edit_file",
    arguments: { path: "a.txt", oldText, newText },
  });
  const toolCalls = [
    { name: "write_file", arguments: { path: "a.txt", content: "one two two" } },
    ...[edit("one", "$&"), edit("two two", "2 2"), edit("2", "x"), edit("three", "x")],
    { name: "read_file", arguments: { path: "a.txt" } },
  ];
  const agent = await start(
    replying(async (ctx) => {
      await ctx.reply({ tools: sandboxTools(await ctx.sandboxes.open("work")) });
    }),
    { models: { llm: [{ toolCalls }, "Done."] } },
  );
  await agent.send("go");
  expect(agent.modelCalls.at(-1).toolResults.map(({ result }) => result)).toEqual([
    "Wrote a.txt.",
    "Edited a.txt.",
    "Edited a.txt.",
    expect.stringContaining("more than once"),
    expect.stringContaining("is not in a.txt"),
    "$& 2 2",
  ]);
});

it("keeps a model's calls in order while one of them waits for approval", async () => {
  const toolCalls = [
    { name: "write_file", arguments: { path: "a", content: "one" } },
    { name: "read_file", arguments: { path: "a" } },
    { name: "write_file", arguments: { path: "a", content: "two" } },
  ];
  const agent = await start(
    replying(async (ctx) => {
      const tools = sandboxTools(await ctx.sandboxes.open("work"));
      tools.read_file.needsApproval = true;
      await ctx.reply({ tools });
    }),
    { models: { llm: [{ toolCalls }, "Done."] } },
  );
  await agent.send("go");
  await agent.crash();
  await agent.approve();
  const results = agent.modelCalls.at(-1).toolResults.map(({ result }) => result);
  expect(results).toEqual(["Wrote a.", "one", "Wrote a."]);
});
