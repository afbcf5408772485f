import { existsSync, readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { agentFolder, onMessage, scratchFolder, writeFiles } from "../support/server.js";
import { dormer } from "./processes.js";

const SOURCE = `export default class { @OnEvent("ping") ping() { return import("./later"); } }`;
const CONFIG = {
  version: "1.2.0",
  cubbies: [{ alias: "notes" }],
  models: { llm: "openai/gpt-4o" },
};

function project(folder = scratchFolder()) {
  writeFiles(folder, { "src/later.ts": 'export { tool } from "dormer"; console.info("later");' });
  return agentFolder(SOURCE, CONFIG, folder);
}

const contentsOf = (folder) =>
  readdirSync(folder).map((name) => [name, readFileSync(path.join(folder, name), "base64")]);

it("builds the same bytes from another folder, time zone and working directory", async () => {
  const [first, second] = [project(), project(`${scratchFolder()}/deeper/é`)];
  const out = path.join(scratchFolder(), "out");
  const [plain, json] = await Promise.all([
    dormer(["build"], { cwd: first }).exit,
    dormer(["build", second, "--out", out, "--json"], { env: { TZ: "Asia/Tokyo" } }).exit,
  ]);
  expect(plain).toMatchObject({ code: 0, stdout: expect.stringContaining("Built agent 1.2.0") });
  expect(JSON.parse(json.stdout).files).toHaveLength(4);
  expect(contentsOf(out)).toEqual(contentsOf(`${first}/dist`));

  const inspected = await dormer(["inspect", `${out}/agent.tar.gz`, "--json"]).exit;
  expect(JSON.parse(inspected.stdout)).toMatchObject({
    handlers: ["ping"],
    takesAnyEvent: false,
    sizeBytes: { archive: readFileSync(`${out}/agent.tar.gz`).length },
    manifest: CONFIG,
  });
});

it("writes nothing for an agent with faults, or into a project's own folder", async () => {
  const cwd = agentFolder(onMessage('ctx.cubby("a"); ctx.models.b;'));
  const { code, stderr } = await dormer(["build"], { cwd }).exit;
  expect(code).toBe(1);
  expect(stderr.match(/src\/index\.ts:1:\d+: The/g)).toHaveLength(2);
  expect(existsSync(`${cwd}/dist`)).toBe(false);
  expect((await dormer(["build", "--out", "."], { cwd }).exit).stderr).toContain("holds a project");
});

it("shows a folder's handlers, declarations and size", async () => {
  const { stdout } = await dormer(["inspect", project()]).exit;
  expect(stdout).toMatch(/^Agent +agent 1\.2\.0\nSize +\d.* KB.*\nHandlers +ping\n/);
  expect(stdout).toMatch(/^Cubbies +notes \(per branch.*\nModels +llm \(openai\/gpt-4o\)$/m);
});

it("says where a bundle that it inspects fails to load", async () => {
  const folder = agentFolder(`\nthrow new Error("no"); ${onMessage("")}`);
  const { code, stderr } = await dormer(["inspect", folder]).exit;
  expect(code).toBe(1);
  expect(stderr).toMatch(/did not load. Error: no\n.*src\/index\.ts:2:/);
});

it("writes types beside the entry, tells when they are stale, and spares another's file", async () => {
  const cwd = project();
  const typegen = (...args) => dormer(["typegen", ...args], { cwd }).exit;
  expect((await typegen()).stdout).toBe("Wrote src/dormer-env.d.ts\n");
  expect(readFileSync(`${cwd}/src/dormer-env.d.ts`, "utf8")).toContain("notes:");
  expect((await typegen("--check")).code).toBe(0);

  writeFiles(cwd, { "src/dormer-env.d.ts": "// mine" });
  expect((await typegen("--check")).stderr).toContain("out of date");
  expect((await typegen()).code).toBe(1);
  expect(readFileSync(`${cwd}/src/dormer-env.d.ts`, "utf8")).toBe("// mine");
});
