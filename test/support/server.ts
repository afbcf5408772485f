/** Real servers for tests, on agents written inline. Everything is cleaned up after each test. */
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { onTestFinished } from "vitest";
import { freePort } from "./ports.js";
import { startOnStore } from "./stores.js";

export function scratchFolder() {
  const folder = mkdtempSync(path.join(tmpdir(), "dormer-test-"));
  // A process that was just killed may still finish a write there.
  onTestFinished(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), text);
  }
  return folder;
}

/** A folder with this entry file and config. Everything `dormer` exports is already imported. */
export function agentFolder(source, config = {}, folder = scratchFolder()) {
  const imports = `import { BaseAgent, DeltaState, OnClose, OnEvent, OnStart, OutcomeUnknownError,
    ClientToolError, RequestCancelledError, RequestExpiredError, StreamInterruptedError } from "dormer";`;
  const sleep = "const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));";
  return writeFiles(folder, {
    "dormer.config.ts": `export default ${JSON.stringify({ id: "agent", ...config })};`,
    "src/index.ts": `${imports.replace("\n", "")} ${sleep} ${source}`,
  });
}

/** The source of an agent whose `onMessage(ctx, input)` has this body. */
export function onMessage(body) {
  return `export default class extends BaseAgent { async onMessage(ctx, input) { ${body} } }`;
}

/** Serves these agents' folders in this process. `restart` stops it gracefully, on the same port. */
export async function serve(...agents) {
  const data = scratchFolder();
  const logs = [];
  const port = await freePort();
  const start = () => startOnStore({ data, agents, port, onLog: (line) => logs.push(line) });
  let server = await start();
  onTestFinished(() => server.close());
  const { url } = server;
  return {
    url,
    data,
    logs,
    deploy: (agent) => server.deploy(agent),
    close: () => server.close(),
    async restart(whileDown = () => {}) {
      await server.close();
      await whileDown();
      server = await start();
    },
  };
}
