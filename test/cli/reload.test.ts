import { renameSync, rmSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { WatchedFiles } from "../../src/cli/dev/watched-files.js";
import { agentFolder, onMessage, scratchFolder, writeFiles } from "../support/server.js";
import { counter, say } from "./agents.js";
import { startDev } from "./processes.js";

const RELOADED = "Reloaded agent.";
const word = (text) => `export const word = "${text}";`;
const importing = (from) =>
  `import { word } from "${from}"; ${onMessage("await ctx.sendMessage(word);")}`;

it("runs the saved code on the state it had", async () => {
  const cwd = counter("old");
  const dev = await startDev([], { cwd });
  expect(await say(dev.url)).toBe("old 1");
  await dev.after(() => counter("new", cwd), RELOADED);
  expect(await say(dev.url)).toBe("new 2");
});

it("follows an editor that saves by renaming, each time", async () => {
  const cwd = writeFiles(agentFolder(importing("./word")), { "src/word.ts": word("a") });
  const dev = await startDev([], { cwd });
  for (const text of ["b", "c"]) {
    writeFiles(cwd, { "src/.word.tmp": word(text) });
    const save = () => renameSync(`${cwd}/src/.word.tmp`, `${cwd}/src/word.ts`);
    await dev.after(save, RELOADED);
    expect(await say(dev.url)).toBe(text);
  }
});

it("ends on the last of many quick saves", async () => {
  const cwd = counter("v0");
  const dev = await startDev([], { cwd });
  for (let version = 1; version <= 30; version++) {
    counter(`v${version}`, cwd);
    await sleep(15);
  }
  await expect.poll(() => say(dev.url)).toMatch(/^v30 /);
});

it("follows the config, and what the config imports", async () => {
  const cwd = agentFolder(onMessage("await ctx.sendMessage(String(ctx.config.word));"));
  const dev = await startDev([], { cwd });
  const config = `import { word } from "./word"; export default { id: "agent", config: { word } };`;
  await dev.after(
    () => writeFiles(cwd, { "word.ts": word("a"), "dormer.config.ts": config }),
    RELOADED,
  );
  expect(await say(dev.url)).toBe("a");
  await dev.after(() => writeFiles(cwd, { "word.ts": word("b") }), RELOADED);
  expect(await say(dev.url)).toBe("b");
});

it("follows a file outside the folder, imported before it exists", async () => {
  const root = scratchFolder();
  const folder = counter("old", path.join(root, "bot"));
  const dev = await startDev([folder]);
  await dev.after(() => agentFolder(importing("../../lib/word"), {}, folder), "Could not resolve");
  for (const text of ["a", "b"]) {
    await dev.after(() => writeFiles(root, { "lib/word.ts": word(text) }), RELOADED);
    expect(await say(dev.url)).toBe(text);
  }
});

it("comes back when its whole folder is replaced", async () => {
  const folder = counter("old");
  const dev = await startDev([folder]);
  await dev.after(() => rmSync(folder, { recursive: true }), "is not a folder");
  await dev.after(() => counter("new", folder), RELOADED);
  expect(await say(dev.url)).toBe("new 1");
});

it.each([
  ["does not build", "\n\nconst = 1;", /src\/index\.ts:3:7: Expected identifier/],
  ["does not load", "export default 1;\nnull.x;", /Cannot read.*\n.*src\/index\.ts:2:/],
])("keeps the old code when a save %s, and says where once", async (_name, source, error) => {
  const cwd = counter("old");
  const dev = await startDev([], { cwd });
  await dev.after(() => agentFolder(source, {}, cwd), error);
  expect(await say(dev.url)).toBe("old 1");
  await sleep(1500);
  expect(dev.stderr.match(/keeps running its earlier code/g)).toHaveLength(1);

  await dev.after(() => counter("old", cwd), RELOADED);
  expect(await say(dev.url)).toBe("old 2");
});

it("gives the new line of a failure when only blank lines were added", async () => {
  const source = onMessage(`throw new Error("no");`);
  const cwd = agentFolder(source);
  const dev = await startDev([], { cwd });
  await dev.after(() => agentFolder(`\n\n\n${source}`, {}, cwd), RELOADED);
  await dev.after(() => say(dev.url), "src/index.ts:4:");
});

it("refuses a save that takes another agent's id", async () => {
  const second = counter("second", undefined, { id: "b" });
  const dev = await startDev([counter("first"), second]);
  await dev.after(() => counter("second", second), 'are both the agent "agent"');
  expect(await say(dev.url)).toBe("first 1");
  expect(await say(dev.url, "hi", "b")).toBe("second 1");
});

it("builds once more for a file that was saved during the first build to read it", () => {
  const files = new WatchedFiles();
  files.stamp();
  const inputs = [`${writeFiles(scratchFolder(), { "word.ts": word("a") })}/word.ts`];
  files.replace(inputs);
  expect(files.haveChanged).toBe(true);
  files.stamp();
  files.replace(inputs);
  expect(files.haveChanged).toBe(false);
});

it("does not build again for its own data, or for files that the agent does not use", async () => {
  const cwd = writeFiles(counter("one"), {
    "dormer.config.ts": `console.log("Building."); export default { id: "agent" };`,
  });
  // Files that are under two seconds old are built once more, in case they changed meanwhile.
  await sleep(2100);
  const dev = await startDev([], { cwd });
  const before = dev.output;
  expect(before.match(/Building/g)).toHaveLength(1);
  await say(dev.url);
  writeFiles(cwd, { "src/unused.ts": "", "notes.md": "" });
  await sleep(1500);
  expect(dev.output).toBe(before);
});
