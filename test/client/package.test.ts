import { execFile } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import * as source from "../../src/client/index.js";
import { ROOT } from "../cli/processes.js";
import { agentFolder, onMessage, scratchFolder, serve, writeFiles } from "../support/server.js";

const APP = `
  import * as all from "dormer-client";
  const chat = await new all.AgentClient("SERVER").chat.open({ agentId: "agent" });
  const conversation = await chat.watch();
  await chat.waitForRun((await chat.submitText("Hello")).runtimeRunId);
  conversation.close();
  const texts: string[] = conversation.messages.map(({ text }) => text);
  // @ts-expect-error
  const wrong: number = chat.sessionId;
  console.log(JSON.stringify({ texts, names: Object.keys(all) }));`;

it("packs alone, with every export, its types and no dependencies", async () => {
  const server = await serve(agentFolder(onMessage(`await ctx.sendMessage("Hi");`)));
  const app = writeFiles(scratchFolder(), {
    "package.json": '{ "type": "module" }',
    "app.ts": APP.replace("SERVER", server.url),
  });
  const run = async (cwd, command, ...args) =>
    (await promisify(execFile)(command, args, { cwd })).stdout.trim();

  const tarball = await run(ROOT, "npm", "run", "--silent", "pack:client", "--", app);
  await run(app, "npm", "install", "--offline", "--no-audit", `./${tarball}`);
  const installed = path.join(app, "node_modules");
  expect(readdirSync(installed).filter((name) => name[0] !== ".")).toEqual(["dormer-client"]);

  const tsc = path.join(ROOT, "node_modules/@typescript/native/bin/tsc");
  await run(app, process.execPath, tsc, "--strict", "--module", "nodenext", "app.ts");
  const { texts, names } = JSON.parse(await run(app, process.execPath, "app.js"));
  expect(texts).toEqual(["Hello", "Hi"]);
  expect(names.sort()).toEqual(Object.keys(source).sort());

  const code = readFileSync(path.join(installed, "dormer-client/index.js"));
  expect(gzipSync(code).length).toBeLessThan(15_000);
});
