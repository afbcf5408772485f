import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { scratchFolder, writeFiles } from "../support/server.js";
import { say } from "./agents.js";
import { dormer, startDev } from "./processes.js";

const read = (...parts) => readFileSync(path.join(...parts), "utf8");

it.each(["class", "decorators"])("makes a %s agent that runs and counts", async (template) => {
  const cwd = scratchFolder();
  const { code, stdout } = await dormer(["init", "My Café", "--template", template], { cwd }).exit;
  expect(code).toBe(0);
  expect(stdout).toContain("  cd 'My Café'\n  npm install\n  npx dormer dev\n");
  expect(read(cwd, "My Café/src/index.ts").includes("@OnEvent")).toBe(template === "decorators");

  const { url } = await startDev(["My Café"], { cwd });
  await say(url, "one", "my-cafe");
  expect(await say(url, "two", "my-cafe")).toBe("Message 2. You said: two");
});

it.each(["src/index.ts", "dormer.config.js"])(
  "writes nothing where there is a %s",
  async (file) => {
    const cwd = writeFiles(scratchFolder(), { [file]: "mine" });
    const before = readdirSync(cwd, { recursive: true });
    const { code, stderr } = await dormer(["init"], { cwd }).exit;
    expect(code).toBe(1);
    expect(stderr).toContain(`${file} already exists`);
    expect(readdirSync(cwd, { recursive: true })).toEqual(before);
    expect(read(cwd, file)).toBe("mine");
  },
);

it("joins a project without changing its files, and says how to add Dormer to it", async () => {
  const mine = { "package.json": "{}", ".gitignore": "mine", "tsconfig.json": "{}" };
  const cwd = writeFiles(scratchFolder(), mine);
  const { code, stdout } = await dormer(["init"], { cwd }).exit;
  expect(code).toBe(0);
  for (const [file, text] of Object.entries(mine)) expect(read(cwd, file)).toBe(text);
  const [tarball] = readdirSync(path.join(cwd, "vendor"));
  expect(stdout).toContain(`Start it:\n  npm install ./vendor/${tarball}\n`);
});

it("says so when the folder is a file", async () => {
  const cwd = writeFiles(scratchFolder(), { bot: "" });
  const { code, stderr } = await dormer(["init", "bot"], { cwd }).exit;
  expect(code).toBe(1);
  expect(stderr).toMatch(/bot cannot be written to.*\n.* init another-agent\n$/);
});
