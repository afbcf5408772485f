/** Dormer behind real nginx. */
import { readFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { ROOT } from "../cli/processes.js";
import { record, textsOf } from "../client/fixtures.js";
import { startNginx } from "../operations/programs.js";
import { agentFolder, onMessage, serve } from "../support/server.js";

/** It cannot make its last token until the client has sent `go`. */
const WAITS_FOR_CLIENT = onMessage(`
  const heard = new Promise((resolve) => this.on("go", resolve));
  const reply = await ctx.sendMessage("first");
  await heard;
  await reply.streamToken(" last");`);

const GZIP = "gzip on; gzip_types *; gzip_proxied any; gzip_min_length 1;";
const DOCUMENTED = /proxy_pass .*;\n([^}]*)/.exec(
  readFileSync(`${ROOT}docs/operations.md`, "utf8"),
)[1];

async function throughNginx(settings, transport) {
  const server = await serve(agentFolder(WAITS_FOR_CLIENT));
  const nginx = await startNginx(server.url, settings);
  const client = new AgentClient({ baseUrl: nginx.url, transport });
  const heard = record(client);
  const chat = client.chat.session({ agentId: "agent", sessionId: "s" });
  onTestFinished(() => chat.dispose());
  const conversation = await chat.watch();

  const { runtimeRunId } = await chat.submitText("hi");
  await expect.poll(() => textsOf(conversation)).toEqual(["hi", "first"]);
  async function finish() {
    await chat.sendEvent("go");
    await chat.waitForRun(runtimeRunId);
    expect(textsOf(conversation)).toEqual(["hi", "first last"]);
    expect([conversation.error, heard.errors]).toEqual([undefined, []]);
  }
  return { nginx, heard, finish };
}

it.each([
  ["its defaults", "sse", ""],
  ["the documented settings", "sse", DOCUMENTED],
  ["the documented settings", "websocket", DOCUMENTED],
])("shows the first token before the last is made, with %s, over %s", async (_, transport, set) => {
  const { heard, finish } = await throughNginx(set, transport);
  await finish();
  expect(heard.statuses).not.toContain("reconnecting");
});

it("shows the first token before the last is made, when nginx compresses everything", async () => {
  const { nginx, heard, finish } = await throughNginx(GZIP, "sse");
  await finish();
  expect(heard.statuses).not.toContain("reconnecting");
  expect((await fetch(`${nginx.url}/agents`)).headers.get("content-encoding")).toBe("gzip");
});

it.each(["sse", "websocket"])(
  "shows no error over %s when a turn is silent for longer than the idle timeout",
  async (transport) => {
    const { heard, finish } = await throughNginx(`${DOCUMENTED} proxy_read_timeout 1s;`, transport);
    await expect.poll(() => heard.statuses).toContain("reconnecting");
    await finish();
  },
);
