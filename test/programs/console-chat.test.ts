/** The console's chat in Chromium, as a server serves it. */
import { expect, it } from "vitest";
import { ROOT } from "../cli/processes.js";
import { replying, start, toolThat } from "../models/fixtures.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation, request } from "../support/wire.js";
import { click, say, textsOf, withChromium } from "./chromium.js";

const newProfile = withChromium();
const open = async (url) => (await newProfile()).open(url);
const bodies = (page, role = "") => page.locator(`.message${role} .message-body`);
const replies = (page) => textsOf(bodies(page, ".assistant"));
const link = (page, name) => page.getByRole("link", { name, exact: true });

async function newChat(server, agent, sessionId = "s") {
  await request(`${server.url}/sessions`, "POST", { sessionId });
  return `${server.url}/#/chat?agent=${agent}&session=${sessionId}`;
}

/** It counts until it hears "enough", so that a test decides how long the stream lasts. */
const counter = (pauseMs) =>
  onMessage(`
  let isEnough = false;
  this.on("enough", () => { isEnough = true; });
  const message = await ctx.sendMessage();
  for (let count = 1; !isEnough; count++) {
    await message.streamToken(count + ",");
    await sleep(${pauseMs});
  }
  await message.streamToken("done");`);

const countOf = async (page) => (await bodies(page, ".assistant").textContent()).split(",").length;

it("opens on an example that answers at once, and whose address leads back to the chat", async () => {
  const server = await serve(`${ROOT}examples/notes`, `${ROOT}examples/echo`);
  const page = await open(server.url);
  await page.getByRole("heading", { name: "Talk to notes" }).waitFor();
  expect(await (await fetch(`${server.url}/sessions`)).json()).toEqual([]);

  await page.keyboard.type("Buy milk\n");
  await replies(page).toEqual([expect.stringMatching(/^Saved note 1.*drop them\.$/)]);
  await link(page, "Buy milk").waitFor();
  await textsOf(bodies(await open(page.url()), ".user")).toEqual(["Buy milk"]);

  await link(page, "New chat").click();
  await textsOf(bodies(page)).toEqual([]);
  await page.goBack();
  await textsOf(bodies(page, ".user")).toEqual(["Buy milk"]);
});

it.each([
  ["a reload", (page) => page.reload()],
  [
    "a restart of the server",
    (page, server) => server.restart(() => page.getByText("Reconnecting").waitFor()),
  ],
])("shows each token once, with %s in mid-stream", async (_, interrupt) => {
  const server = await serve(agentFolder(counter(100)));
  const page = await open(await newChat(server, "agent"));
  await say(page, "count");
  await expect.poll(() => countOf(page)).toBeGreaterThan(3);
  await interrupt(page, server);
  const before = await countOf(page);
  await expect.poll(() => countOf(page)).toBeGreaterThan(before + 2);
  await conversation(server).send({ type: "enough" });

  await replies(page).toEqual([expect.stringMatching(/done$/)]);
  const numbers = (await bodies(page, ".assistant").textContent()).split(",").slice(0, -1);
  expect(numbers).toEqual(numbers.map((_, index) => String(index + 1)));
});

it("streams to ten tabs, any of which can Stop", async () => {
  // Any faster, and drawing ten pages would leave a busy machine no time for the test.
  const server = await serve(agentFolder(counter(2000)));
  const profile = await newProfile();
  const tabs = [];
  const address = `${await newChat(server, "agent")}&panel=turns`;
  while (tabs.length < 10) tabs.push(await profile.open(address));
  await say(tabs[0], "count");
  for (const tab of tabs) await replies(tab).toEqual([expect.stringMatching(/^1,2,/)]);
  await click(tabs[9], "Stop");
  for (const tab of tabs) await tab.locator(".message[data-status=stopped]").waitFor();
  const texts = await Promise.all(tabs.map((tab) => bodies(tab, ".assistant").textContent()));
  expect(new Set(texts).size).toBe(1);
});

it("keeps an approval open across a reload, and goes on with the answer", async () => {
  const server = await serve(`${ROOT}examples/notes`);
  const page = await open(await newChat(server, "notes"));
  for (const [button, reply] of [
    ["Deny", "I kept your notes."],
    ["Approve", "Your notes are gone."],
  ]) {
    await say(page, "clear");
    await page.getByText("Delete all your notes?").waitFor();
    await page.reload();
    await click(page, button);
    await page.getByText(reply).waitFor();
    expect(await page.getByRole("group", { name: "Question" }).count()).toBe(0);
  }
});

it("rewinds the state on an edit, and keeps every branch within reach", async () => {
  const server = await serve(`${ROOT}examples/notes`);
  const page = await open(`${await newChat(server, "notes")}&panel=state`);
  const notes = textsOf(page.getByRole("region", { name: "State" }).locator(".json-string"));
  for (const text of ["one", "two", "three"]) await say(page, text);
  await notes.toEqual(['"one"', '"two"', '"three"']);

  await click(page.locator(".message.user").nth(1), "Edit");
  await page.getByLabel("Edited message").fill("deux");
  await page.keyboard.press("Enter");
  await notes.toEqual(['"one"', '"deux"']);
  await textsOf(page.locator(".patch")).toEqual([expect.stringContaining('"deux"')]);
  await click(page.locator(".message.assistant").nth(1), "Regenerate");
  await textsOf(page.locator(".switcher")).toEqual(["3 / 3"]);
  await page.reload();
  await textsOf(bodies(page, ".user")).toEqual(["one", "deux"]);

  await link(page, "Branches").click();
  await textsOf(page.locator(".tree strong")).toEqual([
    "main",
    ...Array(2).fill("Fork at message 3"),
  ]);
  await click(page, "Previous branch");
  await textsOf(page.locator(".switcher")).toEqual(["2 / 3"]);
  await click(page, "Previous branch");
  await textsOf(bodies(page, ".user")).toEqual(["one", "two", "three"]);

  await link(page, "Turns").click();
  await textsOf(page.locator(".turn h2")).toEqual(["three", "two", "one"]);
  await link(page, "State after").last().click();
  await notes.toEqual(['"one"']);
});

it("keeps markup as text in a message, a tool result, a file name and a log line", async () => {
  const site = await upstream({});
  const markup = `<img src="${site.url}/a" onerror="document.title='ran'">`;
  const tool = toolThat("({ text }) => { console.log(text); return text; }");
  const { server, model } = await start(replying(`tools: { echo: ${tool} }`));
  const links = `![picture](${site.url}/b) [script](javascript:alert(1))`;
  model.script(
    { reasoning: markup, calls: [{ name: "echo", args: { text: markup } }] },
    `**Bold** ${markup} ${links}\n\n<script>document.title='ran'</script>`,
  );
  const page = await open(server.url);
  const file = { name: "<img src=x>.txt", mimeType: "text/plain", buffer: Buffer.from("hello") };
  await page.locator("input[type=file]").setInputFiles(file);
  await say(page, markup);

  await textsOf(page.locator(".markdown p")).toEqual([
    `Bold ${markup} Image: picture script`,
    "<script>document.title='ran'</script>",
  ]);
  await textsOf(page.locator(".markdown :is(strong, a)")).toEqual(["Bold", "Image: picture"]);
  await textsOf(page.locator(".message.user .plain")).toEqual([markup]);
  await textsOf(page.locator(".attachment .clip")).toEqual([file.name]);
  for (const title of ["Reasoning", "echo returned"]) await page.getByText(title).click();
  await textsOf(page.locator(".step > div")).toEqual([markup, markup]);
  expect(await page.locator("main :is(img, script)").count()).toBe(0);

  await link(page, "Logs").click();
  await textsOf(page.locator(".log-line .plain")).toEqual([markup]);
  expect(await page.title()).toBe("Logs · Dormer");
  expect(site.requests).toEqual([]);
});

it("shows an attached image, and gives back a message that was refused", async () => {
  const source = onMessage(`await sleep(60_000);`);
  const server = await serve(agentFolder(source, { lifecycle: { whenBusy: "reject" } }));
  const page = await open(server.url);
  const buffer = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>');
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.svg", mimeType: "image/svg+xml", buffer });
  await say(page, "first");
  await expect
    .poll(() => page.getByAltText("a.svg").evaluate((image) => image.naturalWidth))
    .toBe(7);

  await say(page, "second");
  await page.getByRole("alert").waitFor();
  expect(await page.getByRole("textbox").inputValue()).toBe("second");
  await page.keyboard.press("Escape");
  await page.getByText("Running").waitFor({ state: "detached" });
});

it("opens a long conversation at its end, and pages back without losing the place", async () => {
  const source = onMessage(`for (let n = 0; n < 100; n++) await ctx.sendMessage(input.text + n);`);
  const server = await serve(agentFolder(source));
  for (const text of "abcd") await conversation(server).turn(text);
  const page = await open(`${server.url}/#/chat?session=s`);
  await page.getByText("d99").waitFor();
  expect(await bodies(page).count()).toBeLessThan(404);
  expect((await page.getByText("d99").boundingBox()).y).toBeLessThan(page.viewportSize().height);

  const first = page.getByText(await bodies(page).first().textContent(), { exact: true });
  await page.getByText("Load earlier messages").scrollIntoViewIfNeeded();
  await click(page, "Load earlier messages");
  await textsOf(bodies(page, ".user")).toEqual([..."abcd"]);
  expect((await first.boundingBox()).y).toBeLessThan(page.viewportSize().height);
});

it("takes a double click for one answer, though the next question appears under it", async () => {
  const source = onMessage(`
    const read = await ctx.requestPermission({ name: "read" });
    const wipe = await ctx.requestPermission({ name: "wipe" });
    await ctx.sendMessage(read.approved + " " + wipe.approved);`);
  const page = await open(await newChat(await serve(agentFolder(source)), "agent"));
  await say(page, "go");
  await click(page, "Approve");
  await page.getByText("Allow wipe?").waitFor();
  await page.getByRole("button", { name: "Approve" }).dispatchEvent("click", { detail: 2 });
  await click(page, "Deny");
  await replies(page).toEqual(["true false"]);
});

it("leaves a draft behind with its session, and makes no session for a dead link", async () => {
  const server = await serve(agentFolder(onMessage("")));
  const page = await open(await newChat(server, "agent", "adas"));
  const box = page.getByRole("textbox", { name: "Message", exact: true });
  await box.fill("for Ada");
  await page.goto(await newChat(server, "agent", "bens"));
  await expect.poll(() => box.inputValue()).toBe("");

  await page.goto(`${server.url}/#/chat?agent=agent&session=gone`);
  await page.getByText("There is no such session").waitFor();
  expect((await request(`${server.url}/sessions/gone`)).status).toBe(404);
});
