/** `useAgent` in Chromium, under Strict Mode with React's development build. */
import { symlinkSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { buildSync } from "esbuild";
import { createServer } from "vite";
import { expect, it, onTestFinished } from "vitest";
import { ROOT, dormer } from "../cli/processes.js";
import { agentFolder, onMessage, scratchFolder, serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation, request } from "../support/wire.js";
import { click, say, textsOf, withChromium } from "./chromium.js";

const newProfile = withChromium();
const entryPoints = [`${ROOT}test/programs/pages/hooks.jsx`];
const [bundle] = buildSync({
  entryPoints,
  bundle: true,
  jsx: "automatic",
  write: false,
}).outputFiles;

const ECHO = onMessage(`
  const message = await ctx.sendMessage();
  for (const letter of input.text.toUpperCase()) {
    await message.streamToken(letter);
    await sleep(30);
  }`);

async function mount(source, options) {
  const server = await serve(agentFolder(source));
  const site = await upstream({
    "/": (response) => response.setHeader("content-type", "text/html").end("<!doctype html>"),
  });
  const page = await (await newProfile()).open(`${site.url}/#${server.url}`);
  const sockets = [];
  page.on("websocket", (socket) => sockets.push(socket));
  await page.addScriptTag({ content: bundle.text });
  const show = (options) => page.evaluate((options) => window.show(options), options);
  await show(options);
  await page.waitForFunction(() => window.agent?.status === "idle");
  const openSockets = () => sockets.filter((socket) => !socket.isClosed()).length;
  return { server, page, show, sockets, openSockets, rows: textsOf(page.locator("p")) };
}

it("starts one session at the first send, and keeps it when its id is passed back", async () => {
  const { server, page, show, sockets, rows } = await mount(ECHO, {});
  const sessions = async () => (await request(`${server.url}/sessions`)).body;
  expect(await sessions()).toEqual([]);

  const [{ sessionId }] = await page.evaluate(() =>
    Promise.all([agent.send("a"), agent.send("b")]),
  );
  await show({ sessionId });
  await rows.toEqual(["a", "A", "b", "B"]);
  expect(await sessions()).toMatchObject([{ id: sessionId }]);
  expect(sockets).toHaveLength(1);

  await show({});
  await rows.toEqual([]);
});

it("holds one connection while mounted, follows its options, and lets go", async () => {
  const { server, page, show, openSockets, rows } = await mount(ECHO, { sessionId: "s" });
  await conversation(server).turn("a");
  await conversation(server, { sessionId: "t" }).turn("b");
  await rows.toEqual(["a", "A"]);
  await page.evaluate(() => agent.edit(agent.messages[0].id, "c"));
  await rows.toEqual(["c", "C"]);
  await show({ sessionId: "s", branchId: await page.evaluate(() => agent.branchId) });
  await rows.toEqual(["c", "C"]);
  await show({ sessionId: "s" });
  await rows.toEqual(["a", "A"]);
  await show({ sessionId: "t" });
  await rows.toEqual(["b", "B"]);
  await expect.poll(openSockets).toBe(1);
  await show(null);
  await expect.poll(openSockets).toBe(0);
});

it("renders no other message for a streamed token", async () => {
  const { server, page, rows } = await mount(ECHO, { sessionId: "s" });
  await conversation(server).turn("a");
  await page.waitForFunction(() => agent.messages[1]?.status === "complete");
  await page.evaluate(() => ((window.renders = []), agent.send("stream")));
  await rows.toEqual(["a", "A", "stream", "STREAM"]);

  const [renders, ids] = await page.evaluate(() => [renders, agent.messages.map(({ id }) => id)]);
  expect(new Set(renders)).toEqual(new Set(ids.slice(2)));
  expect(new Set(renders.slice(renders.indexOf(ids[3])))).toEqual(new Set([ids[3]]));
});

it("runs a client tool once", async () => {
  const source = onMessage(`
    const answer = await ctx.callClientTool("count");
    await ctx.sendMessage(answer);`);
  const { page, rows } = await mount(source, {});
  await page.evaluate(() => {
    let calls = 0;
    client.tools.register("count", () => `call ${++calls}`);
    return Promise.all([agent.send("a"), agent.send("b")]);
  });
  await rows.toEqual(["a", "call 1", "b", "call 2"]);
});

it("loads once a server that was down is back", async () => {
  const { server, page, show, rows } = await mount(ECHO, {});
  await conversation(server).turn("a");
  await server.restart(async () => {
    await show({ sessionId: "s" });
    await page.waitForEvent("requestfailed");
    expect(await page.evaluate(() => agent.status)).toBe("loading");
  });
  await rows.toEqual(["a", "A"]);
});

it("says when its branch or session is deleted, and follows again after a switch or a send", async () => {
  const { server, page, rows } = await mount(ECHO, { sessionId: "s" });
  await conversation(server).turn("a");
  await rows.toEqual(["a", "A"]);
  const fork = await page.evaluate(() => agent.edit(agent.messages[0].id, "b"));
  await conversation(server, { branchId: fork.id }).completed(fork.runtimeRunId);
  await request(`${server.url}/sessions/s/branches/${fork.id}`, "DELETE");
  await page.waitForFunction(() => agent.error && agent.connection === "disconnected");
  await page.evaluate(() => agent.switchBranch("main"));
  await rows.toEqual(["a", "A"]);

  await request(`${server.url}/sessions/s`, "DELETE");
  await page.waitForFunction(() => agent.error?.type === "SessionNotFound");
  await page.evaluate(() => agent.send("c"));
  await rows.toEqual(["c", "C"]);
  expect(await page.evaluate(() => [agent.error, agent.connection])).toEqual([
    undefined,
    "connected",
  ]);
});

it("changes branch once a server that was down is back", async () => {
  const { server, page, show, rows } = await mount(ECHO, { sessionId: "s" });
  await conversation(server).turn("a");
  await rows.toEqual(["a", "A"]);
  const fork = await page.evaluate(() => agent.edit(agent.messages[0].id, "b"));
  await show({ sessionId: "s", branchId: fork.id });
  await rows.toEqual(["b", "B"]);
  await server.restart(async () => {
    await show({ sessionId: "s" });
    await page.waitForEvent("requestfailed", (failed) => failed.url().includes("/main/"));
  });
  await rows.toEqual(["a", "A"]);
  expect(await page.evaluate(() => agent.error)).toBeUndefined();
});

it("makes a React project whose page, under Vite, talks to its agent", async () => {
  const cwd = scratchFolder();
  await dormer(["init", "shop", "--template", "react"], { cwd }).exit;
  const inProject = (name) => path.join(cwd, "shop", name);
  const { devDependencies } = JSON.parse(readFileSync(inProject("package.json"), "utf8"));
  mkdirSync(inProject("node_modules/@types"), { recursive: true });
  symlinkSync(ROOT, inProject("node_modules/dormer"));
  for (const name of Object.keys(devDependencies)) {
    symlinkSync(`${ROOT}node_modules/${name}`, inProject(`node_modules/${name}`));
  }
  const server = await serve(inProject("."));
  const main = readFileSync(inProject("web/main.tsx"), "utf8");
  writeFileSync(inProject("web/main.tsx"), main.replace("http://localhost:5135", server.url));
  const vite = await createServer({
    root: inProject("web"),
    server: { port: 0 },
    logLevel: "error",
  });
  onTestFinished(() => vite.close());
  await vite.listen();

  const page = await (await newProfile()).open(vite.resolvedUrls.local[0]);
  const items = textsOf(page.getByRole("listitem"));
  await say(page, "milk");
  await items.toEqual(["milk"]);
  await page.reload();
  await items.toEqual(["milk"]);
  await say(page, "clear");
  await click(page, "Yes");
  await items.toEqual([]);
});
