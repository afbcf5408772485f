import { mkdirSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { environmentWithFiles } from "../../src/cli/env-file.js";
import { API_KEY, modelServer } from "../support/model-server.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { ROOT, dormer, launch, startDev } from "./processes.js";

const ASSISTANT = `${ROOT}examples/assistant`;

it("reads .env files as Windows saves them, under real variables and earlier folders", () => {
  vi.stubEnv("REAL", "real");
  onTestFinished(() => vi.unstubAllEnvs());
  const [first, second, third] = [scratchFolder(), scratchFolder(), scratchFolder()];
  writeFiles(first, { ".env": '\uFEFFONE=1\r\n# A note\r\nTWO="a b"\r\nREAL=file\r\n' });
  writeFiles(second, { ".env": "ONE=later\nTHREE=3" });
  mkdirSync(`${third}/.env`);
  const variables = environmentWithFiles([first, second, third, scratchFolder()])();
  expect(variables).toMatchObject({ ONE: "1", TWO: "a b", THREE: "3", REAL: "real" });
});

it("loses no variable of a .env file to stray spaces", () => {
  const lines = ["ONE=1", "  ", "TWO=2", "EMPTY= ", "THREE=3", "  # NOTE=x", "\tFOUR=4"];
  const folder = writeFiles(scratchFolder(), { ".env": lines.join("\n") });
  const variables = environmentWithFiles([folder])();
  expect(variables).toMatchObject({ ONE: "1", TWO: "2", EMPTY: "", THREE: "3", FOUR: "4" });
});

it("names the missing key, finds it in a new .env, and shows the assistant at work", async () => {
  const model = await modelServer();
  const env = { ANTHROPIC_API_KEY: undefined, ANTHROPIC_BASE_URL: model.url };
  const dev = await startDev([ASSISTANT], { env });
  const chat = (input) => dormer(["chat", "--url", dev.url], { input }).exit;
  expect((await chat("Hello\n")).stderr).toContain("needs ANTHROPIC_API_KEY");

  writeFiles(dev.cwd, { ".env": `ANTHROPIC_API_KEY=${API_KEY}\n` });
  model.script(
    { reasoning: "Worth keeping.", calls: [{ name: "remember", args: { fact: "tea" } }] },
    { calls: [{ name: "forget", args: { id: 1 } }] },
    { text: "Wro", then: "end" },
    "Kept.",
  );
  const { stdout, stderr } = await chat("I like tea\nn\n");
  expect(model.last.headers["x-api-key"]).toBe(API_KEY);
  expect(stdout).toBe("Wro\nKept.\n");
  expect(stderr).toContain('(thinking) Worth keeping.\n→ remember({"fact":"tea"})\n← remember: {');
  expect(stderr).toContain("← forget (denied): ");
  expect(stderr).toContain("starts this message again");
});

it("passes the assistant's own test", async () => {
  const args = ["--test-reporter=tap", `${ASSISTANT}/assistant.test.js`];
  const { code, stdout } = await launch(process.execPath, args).exit;
  expect(stdout).toContain("# pass 2");
  expect(code).toBe(0);
});
