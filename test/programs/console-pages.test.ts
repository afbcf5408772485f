/** The console's pages for operators, in Chromium. */
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { ADMIN_KEY, serveSecured } from "../access/support.js";
import { ROOT, dormer } from "../cli/processes.js";
import { replying, start } from "../models/fixtures.js";
import { sandboxFolder } from "../sandboxes/support.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { conversation, request } from "../support/wire.js";
import { click, say, textsOf, withChromium } from "./chromium.js";

const newProfile = withChromium();
const open = async (url, options?) => (await newProfile(options)).open(url);
const alerts = (page) => textsOf(page.getByRole("alert"));
const column = (page, number) => textsOf(page.locator(`td:nth-child(${number})`));

it("asks a secured server's operator for a key, and puts it in no URL", async () => {
  const server = await serveSecured({ agents: [`${ROOT}examples/echo`] });
  const make = async (scope) =>
    (await server.operator.call("POST", "/keys", { name: scope, scope })).body;
  await server.operator.call("POST", "/sessions", { sessionId: "s" });
  const profile = await newProfile();
  const page = await profile.open(`${server.url}/#/chat?agent=echo&session=s`);
  async function signIn(key) {
    await page.getByLabel("Operator key").fill(key);
    await page.keyboard.press("Enter");
  }

  await signIn("wrong");
  await alerts(page).toEqual(["This server does not know that key."]);
  await signIn((await make("deploy")).key);
  await alerts(page).toEqual(["The console needs a full operator key."]);
  await signIn(ADMIN_KEY);
  await say(page, "hi");
  await page.reload();
  await page.getByText("You said: hi").waitFor();
  expect([page.url(), ...profile.requests].join()).not.toContain(ADMIN_KEY);

  await click(page, "Sign out");
  expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain(
    ADMIN_KEY,
  );
  const { id, key } = await make("full");
  await signIn(key);
  await page.getByText("You said: hi").waitFor();
  await server.operator.call("DELETE", `/keys/${id}`);
  await page.getByLabel("Operator key").waitFor();
});

it("shows a turn's effects, and reads a cubby but does not write to it", async () => {
  const server = await serve(`${ROOT}examples/echo`);
  const page = await open(`${server.url}/#/chat?panel=turns`);
  await say(page, "hello");
  await textsOf(page.locator(".effect")).toEqual([expect.stringMatching(/^sql history\d/)]);

  await page.getByRole("link", { name: "SQL" }).click();
  await click(page, "messages");
  await page.getByRole("cell", { name: "hello" }).waitFor();
  await page.getByLabel("SQL").fill("DELETE FROM messages");
  await click(page, "Run");
  await alerts(page).toEqual([expect.stringContaining("This view reads")]);
});

it("shows a sandbox's files and diffs as text, in each version, and downloads one", async () => {
  const server = await serve(sandboxFolder());
  const name = "<img src=x>.html";
  for (const text of ["same\n<b>old</b>\n", "same\n<b>new</b>\n"]) {
    await conversation(server).turn(JSON.stringify(["writeFile", `site/${name}`, text]));
  }
  const page = await open(`${server.url}/#/chat?session=s&panel=files`);
  await page.getByRole("region", { name: "Changes" }).getByText(name).click();
  const lines = ["@ line 1", " same", "-<b>old</b>", "+<b>new</b>"];
  await textsOf(page.locator(".diff div")).toEqual(lines);

  await page.getByLabel("Version", { exact: true }).selectOption("1");
  const files = page.getByRole("region", { name: "Files" });
  for (const entry of ["site", name]) await files.getByText(entry).click();
  await textsOf(files.locator("pre")).toEqual(["same\n<b>old</b>\n"]);
  const [download] = await Promise.all([page.waitForEvent("download"), click(files, "Download")]);
  expect(readFileSync(await download.path(), "utf8")).toBe("same\n<b>old</b>\n");
});

it("finds sessions by text, id and metadata, and deletes one", async () => {
  const server = await serve(agentFolder(onMessage("")));
  for (const [sessionId, metadata] of [
    ["a", { title: "Lost parcel" }],
    ["b", { plan: "pro" }],
  ]) {
    await request(`${server.url}/sessions`, "POST", { sessionId, metadata });
  }
  const page = await open(`${server.url}/#/sessions`);
  for (const [query, found] of [
    ["parcel", "Lost parcel"],
    ["plan=pro", "b"],
    ["a", "Lost parcel"],
  ]) {
    await page.getByRole("searchbox").fill(query);
    await column(page, 1).toEqual([found]);
  }
  page.on("dialog", (dialog) => dialog.accept());
  await click(page, "Delete");
  await page.getByText("No session matches").waitFor();
  expect((await request(`${server.url}/sessions`)).body).toMatchObject([{ id: "b" }]);
});

it("decides a review, from the menu of a narrow screen", async () => {
  const source = onMessage(`await ctx.requestReview({ role: "staff", name: "refund" });`);
  const server = await serve(agentFolder(source));
  await conversation(server).turn();
  const page = await open(server.url, { viewport: { width: 375, height: 700 } });
  await click(page, "Open the menu");
  await page.getByRole("link", { name: "Reviews 1" }).click();
  await click(page.getByRole("group", { name: "refund" }), "Approve");
  await page.getByText("Nothing waits for a decision").waitFor();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
});

it("rolls back and changes config, and never shows a secret", async () => {
  const server = await serve();
  const settings = [
    { key: "size", type: "number", default: 1 },
    { key: "token", type: "secret" },
  ];
  for (const version of ["1.0.0", "2.0.0"]) {
    const source = onMessage(`await ctx.emit("seen", ["${version}", ctx.settings]);`);
    await dormer(["deploy", agentFolder(source, { version, settings }), "--url", server.url]).exit;
  }
  const page = await open(`${server.url}/#/agent`);
  page.on("dialog", (dialog) => dialog.accept());
  await click(page, "Make current");
  await column(page, 4).toEqual(["Make current", "current"]);

  async function set(key, text) {
    await page.getByRole("form", { name: key }).locator("input").fill(text);
    await page.keyboard.press("Enter");
  }
  await set("size", "many");
  await alerts(page).toEqual(["Write size as a number."]);
  await set("size", "7");
  await set("token", "hush");
  await expect.poll(() => page.getByPlaceholder("Set, and hidden").inputValue()).toBe("");
  expect((await conversation(server).turn()).emitted).toEqual([
    ["1.0.0", { size: 7, token: "hush" }],
  ]);
});

it("charts usage and scores", async () => {
  const { server, model, chat, api } = await start(replying());
  model.script("Hello");
  await chat.turn();
  const turn = { sessionId: "s", branchId: "main", turnIndex: 0, agentName: "agent" };
  const result = { metrics: { score: { value: 0.75 } } };
  await api("/evals/scores", "POST", { ...turn, evaluatorName: "helpful", result });

  const page = await open(`${server.url}/#/usage`);
  const bar = (chart, name) => page.getByRole("figure", { name: chart }).getByRole("img", { name });
  await bar("Tokens by day", /: 15$/).waitFor();
  await bar("helpful by day", /: 0\.75$/).waitFor();
  await column(page, 2).toEqual(["anthropic/claude-sonnet-4-5"]);
});

it("says what is wrong with an address, or with a server that has no agents", async () => {
  const server = await serve();
  const page = await open(server.url);
  await page.getByText("This server has no agents yet").waitFor();
  await server.deploy(agentFolder(onMessage("")));
  await page.goto(`${server.url}/#/nowhere`);
  await page.getByText("The console has no such page").waitFor();
  await conversation(server).turn("hi");
  await page.goto(`${server.url}/#/chat?agent=agent&session=s`);
  await page.locator(".message").waitFor();
  await page.goto(`${server.url}/#/chat?agent=agent&session=s&branch=gone`);
  await alerts(page).toEqual([expect.stringContaining('"gone"')]);
});
