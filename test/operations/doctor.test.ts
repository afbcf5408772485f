import { readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { dormer } from "../cli/processes.js";
import { agentFolder, onMessage, scratchFolder, serve, writeFiles } from "../support/server.js";

async function doctor(args, options) {
  const { code, stdout } = await dormer(["doctor", "--json", ...args], options).exit;
  const findings = JSON.parse(stdout);
  return { code, ...Object.fromEntries(findings.map((finding) => [finding.check, finding])) };
}

const needsKey = () => agentFolder(onMessage(""), { models: { llm: "anthropic/any" } });
const fault = (remedy) => ({ status: "fault", remedy: expect.stringContaining(remedy) });

it("passes a machine that can serve, and leaves nothing behind", async () => {
  const cwd = writeFiles(needsKey(), { ".env": "ANTHROPIC_API_KEY=key\nDORMER_PORT=0" });
  const before = readdirSync(cwd);
  const report = await doctor(["--url", (await serve()).url], { cwd });

  expect(report.code).toBe(0);
  for (const check of ["node", "data", "lock", "port", "model", "server"]) {
    expect(report[check]).toMatchObject({ status: "ok" });
  }
  expect(report.sync.detail).toMatch(/\d ms/);
  expect(readdirSync(cwd)).toEqual(before);
});

it("reports every fault at once, each with its remedy", async () => {
  const { url } = await serve();
  const args = ["--port", new URL(url).port, "--data", "dormer.config.ts/data"];
  const env = { PATH: scratchFolder(), ANTHROPIC_API_KEY: "", DORMER_REPLICA: "s3://bucket/path" };
  expect(await doctor([...args, "--url", `${url}/wrong`], { cwd: needsKey(), env })).toMatchObject({
    code: 1,
    bubblewrap: { status: "warning" },
    sandbox: { status: "warning", remedy: expect.stringContaining("install bubblewrap") },
    data: fault("--data"),
    port: fault("--port"),
    model: { ...fault(".env"), detail: expect.stringContaining("ANTHROPIC_API_KEY") },
    litestream: fault("Install Litestream"),
    server: fault("--url"),
  });
});

it("finds a provider's address that a model call would refuse", async () => {
  const env = { ANTHROPIC_API_KEY: "key", ANTHROPIC_BASE_URL: "proxy.example.com" };
  const { model } = await doctor(["--port", "0"], { cwd: needsKey(), env });
  expect(model).toMatchObject({ status: "fault", detail: expect.stringContaining("BASE_URL") });
});

it("names a folder that sandboxes cannot be given", async () => {
  const report = await doctor(["--port", "0", "--sandbox-folders", "gone"], {
    cwd: scratchFolder(),
  });
  expect(report).toMatchObject({ code: 1, sandbox: fault("--sandbox-folders") });
  expect(report.sandbox.detail).toMatch(/gone: there is no such folder/);
});

it("only warns of the folder and port of a server that is running", async () => {
  const { url, data } = await serve();
  const { code, stdout } = await dormer(["doctor", "--data", data, "--port", new URL(url).port])
    .exit;
  expect(code).toBe(0);
  expect(stdout).toMatch(/^warning +lock .*\n +Another Dormer server.*\nwarning +port /m);
});
