/** The client in Chromium, on a page of another origin, as an application would have it. */
import { buildSync } from "esbuild";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { ROOT } from "../cli/processes.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { launchChromium } from "./chromium.js";

const AGENT = onMessage(`
  const message = await ctx.sendMessage(input.text);
  for (const file of input.attachments) await message.attach(file);
  while (input.text === "stream") {
    await message.streamToken(".");
    await sleep(100);
  }`);

const SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7">';

let browser;
let bundle;

beforeAll(async () => {
  const entryPoints = [`${ROOT}src/client/index.ts`];
  const options = { bundle: true, minify: true, globalName: "Dormer", write: false };
  bundle = buildSync({ entryPoints, ...options }).outputFiles[0].text;
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Its tabs share one profile, and so its six connections to each origin. */
async function openSite() {
  const server = await serve(agentFolder(AGENT));
  const site = await upstream({
    "/": (response) => response.setHeader("content-type", "text/html").end("<!doctype html>"),
  });
  const context = await browser.newContext();
  onTestFinished(() => context.close());

  async function openTab(sessionId) {
    const page = await context.newPage();
    await page.goto(site.url);
    await page.addScriptTag({ content: bundle });
    await page.evaluate(
      async ([baseUrl, sessionId]) => {
        window.client = new Dormer.AgentClient(baseUrl);
        window.chat = client.chat.session({ agentId: "agent", sessionId });
        window.conversation = await chat.watch();
      },
      [server.url, sessionId],
    );
    return page;
  }
  return { server, context, openTab };
}

it("shows a reply's images in an <img>, and lets a script fetch them too", async () => {
  const page = await (await openSite()).openTab("s");
  const shown = await page.evaluate(async (svg) => {
    const canvas = new OffscreenCanvas(5, 5);
    canvas.getContext("2d").fillRect(0, 0, 5, 5);
    const attachments = [await canvas.convertToBlob(), new File([`${svg}</svg>`], "a.svg")];
    await chat.waitForRun((await chat.submitText("", { attachments })).runtimeRunId);

    const results = [];
    for (const { contentId } of conversation.messages[1].attachments) {
      const image = new Image();
      image.src = (await chat.getContentUrl(contentId)).url;
      await image.decode();
      results.push([image.naturalWidth, (await (await fetch(image.src)).blob()).type]);
    }
    return results;
  }, SVG);
  expect(shown).toEqual([
    [5, "image/png"],
    [7, "image/svg+xml"],
  ]);
});

it("never runs uploaded HTML or SVG, opened or framed, whatever type it claims", async () => {
  const { server, context, openTab } = await openSite();
  const page = await openTab("s");
  const ran = [];
  context.on("console", (message) => message.text() === "ran" && ran.push(message.page().url()));
  const script = '<script>console.log("ran")</script>';
  const files = [
    [`<!doctype html>${script}`, "text/html"],
    [`${SVG}${script}</svg>`, "image/svg+xml"],
    [`<html xmlns="http://www.w3.org/1999/xhtml">${script}</html>`, "application/xhtml+xml"],
    [`<!doctype html>${script}`, "text/plain"],
    [`<!doctype html>${script}`, "image/png"],
    [`<!doctype html>${script}`, "video/none"],
  ];
  const viewer = await context.newPage();
  for (const file of files) {
    const { contentId, url } = await page.evaluate(async ([text, type]) => {
      const { contentId } = await client.uploadContent("s", "main", new Blob([text], { type }));
      const { url } = await chat.getContentUrl(contentId);
      document.body.append(Object.assign(document.createElement("iframe"), { src: url }));
      return { contentId, url };
    }, file);
    for (const address of [url, `${server.url}/sessions/s/branches/main/content/${contentId}`]) {
      await viewer.goto(address).catch((error) => {
        expect(error.message).toMatch(/Download is starting|ERR_ABORTED/);
      });
    }
  }

  // The same script is heard from a page that does run it.
  await page.addScriptTag({ content: 'console.log("ran")' });
  await expect.poll(() => ran).toEqual([page.url()]);
});

it("streams to ten tabs at once, each of which can send, upload and Stop", async () => {
  const { openTab } = await openSite();
  const tabs = [];
  for (let index = 0; index < 10; index++) tabs.push(await openTab(`s${index}`));
  const inAll = (action) => Promise.all(tabs.map((tab) => tab.evaluate(action)));
  const lastMessages = () => inAll(() => conversation.messages.at(-1));
  const all = (message) => Array(10).fill(message);

  await inAll(() => chat.submitText("stream"));
  await expect
    .poll(lastMessages)
    .toMatchObject(all({ text: expect.stringMatching(/^stream\.\./), status: "streaming" }));
  await inAll(() => client.uploadContent(chat.sessionId, "main", new Blob(["x"])));
  await inAll(() => chat.cancelActiveTurn());
  await expect.poll(lastMessages).toMatchObject(all({ status: "stopped" }));
  await inAll(() => chat.edit(conversation.messages[0].id, "again"));
  await expect
    .poll(lastMessages)
    .toMatchObject(all({ role: "assistant", text: "again", status: "complete" }));
});
