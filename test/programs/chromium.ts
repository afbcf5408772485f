import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";

export function launchChromium() {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/**
 * One browser for a test file. It gives a function that makes a profile, whose test fails if a
 * page throws, or if anything breaks a page's Content-Security-Policy.
 */
export function withChromium() {
  let browser;
  beforeAll(async () => (browser = await launchChromium()) && undefined);
  afterAll(() => browser?.close());

  return async function newProfile(options = {}) {
    const context = await browser.newContext(options);
    const faults = [];
    const requests = [];
    context.setDefaultTimeout(60_000);
    context.on("weberror", (event) => faults.push(event.error().message));
    context.on(
      "console",
      (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    context.on("request", (request) => requests.push(request.url()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });

    async function open(url) {
      const page = await context.newPage();
      page.on("websocket", (socket) => requests.push(socket.url()));
      await page.goto(url);
      return page;
    }
    return { open, requests };
  };
}

export const click = (within, name) => within.getByRole("button", { name, exact: true }).click();

export async function say(page, text) {
  const box = page.getByRole("textbox", { name: "Message", exact: true });
  await box.fill(text);
  await box.press("Enter");
}

/** Polls the texts of all that match, as in `await textsOf(rows).toEqual([…])`. */
export const textsOf = (locator) => expect.poll(() => locator.allTextContents());
