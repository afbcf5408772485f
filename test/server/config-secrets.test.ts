import { writeFileSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { serveKillable } from "../support/killable.js";
import { agentFolder, onMessage } from "../support/server.js";
import { itOnSqlite, storedBytes } from "../support/stores.js";
import { upstream } from "../support/upstream.js";
import { start } from "./fixtures.js";

const settings = [{ key: "apiKey", type: "secret" }];
const SHOWING = onMessage(`await ctx.emit("is", [ctx.config, ctx.settings]);`);

it("keeps a secret out of answers, logs, journals and files, though a turn uses it", async () => {
  const service = await upstream({
    "/moved": (response) => response.writeHead(302, { location: "/here?key=hush-one" }).end(),
  });
  const source = onMessage(`
    const { apiKey } = ctx.settings;
    console.log(ctx.config);
    await ctx.sendMessage("in-the-clear");
    await fetch("${service.url}/a?key=" + apiKey, { method: "POST", body: apiKey });
    const { url } = await fetch("${service.url}/moved?key=" + apiKey);
    if (url !== "${service.url}/here?key=" + apiKey) throw new Error("The query was lost.");
    await fetch("${service.url}/hold", { headers: { authorization: apiKey } });
    await fetch("${service.url}/b", { headers: { authorization: ctx.settings.apiKey } });`);
  const { server, chat } = await start(source, { settings, ...service.allowed }, serveKillable);
  const client = new AgentClient(server.url);
  const answers = [await client.updateConfig("agent", { apiKey: "hush-one" })];
  const runId = await chat.send("go");
  expect((await service.received("/hold")).headers.authorization).toBe("hush-one");
  answers.push(
    await client.updateConfig("agent", { apiKey: "hush-two" }, "s"),
    await client.updateConfig("agent", { apiKey: ["hush-three"] }).catch((error) => error.message),
    await client.getConfig("agent", "s"),
    await client.getAgent("agent"),
    await chat.history(),
  );
  service.release();
  await chat.completed(runId);
  expect(service.to("/b")[0].headers.authorization).toBe("hush-two");

  // Killed, so that the journal is still in the write-ahead log.
  await server.kill();
  const stored = await storedBytes(server.data);
  const everything = [JSON.stringify([answers, server.logs]), ...stored].join();
  expect(everything).toContain("in-the-clear");
  expect(everything.match(/.{0,80}hush-.{0,20}/g)).toBeNull();
});

itOnSqlite(
  "says so when the server's own secret has changed, until the value is set again",
  async () => {
    const { server, chat } = await start(SHOWING, { settings });
    const client = new AgentClient(server.url);
    await client.updateConfig("agent", { apiKey: "old" });
    await server.restart(() => writeFileSync(path.join(server.data, "secret.key"), "x".repeat(32)));

    const problem = /another DORMER_SECRET. Set it with: dormer config set agent apiKey$/;
    expect((await chat.attempt("go")).outcome).toMatch(problem);
    expect((await client.getConfig("agent")).problem).toMatch(problem);
    await client.updateConfig("agent", { apiKey: "new" });
    expect((await chat.turn()).emitted).toEqual([[{}, { apiKey: "new" }]]);
  },
);

it("shows no value when a key becomes a secret, or stops being one", async () => {
  const { server, chat } = await start(SHOWING, { settings });
  const client = new AgentClient(server.url);
  await client.updateConfig("agent", { apiKey: "hush", token: "hush" });
  const swapped = [
    { key: "apiKey", type: "string" },
    { key: "token", type: "secret" },
  ];
  await server.deploy(agentFolder(SHOWING, { settings: swapped }));
  const shown = [await client.getConfig("agent"), (await chat.turn()).emitted];
  expect(JSON.stringify(shown)).not.toContain("hush");
});

it("keeps a secret one under a version that does not declare it", async () => {
  const { server, chat } = await start(SHOWING, { settings });
  const client = new AgentClient(server.url);
  await client.updateConfig("agent", { apiKey: "hush-one" });
  await server.deploy(agentFolder(SHOWING));
  const view = await client.updateConfig("agent", { apiKey: "hush-two" });
  expect(JSON.stringify([view, (await chat.turn()).emitted])).not.toContain("hush");
  await client.createSession({ sessionId: "other" });
  const inSession = await client.updateConfig("agent", { apiKey: "hush-three" }, "other");
  expect(JSON.stringify(inSession)).not.toContain("hush");

  await server.deploy(agentFolder(SHOWING, { settings }));
  expect((await chat.turn()).emitted).toEqual([[{}, { apiKey: "hush-two" }]]);
});
