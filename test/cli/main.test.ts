import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { scratchFolder, writeFiles } from "../support/server.js";
import { MAIN, ROOT, dormer, launch, lineWith, paste } from "./processes.js";

it("prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
  expect(await dormer(["--version"]).exit).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
});

it("refuses a Node that is too old, and names the one to install", async () => {
  const pretend = `Object.defineProperty(process.versions, "node", { value: "24.16.0" })`;
  const args = ["--import", `data:text/javascript,${pretend}`, MAIN, "dev"];
  const { code, stderr } = await launch(process.execPath, args).exit;
  expect(code).toBe(1);
  expect(stderr).toContain("Node 24.16.0 is too old. Install Node 26.8 or later.");
});

it("lists its commands, and fails only if the help was not asked for", async () => {
  const asked = await dormer(["--help"]).exit;
  expect(asked.code).toBe(0);
  for (const command of ["init", "dev", "chat"]) expect(asked.stdout).toContain(`\n  ${command} `);
  expect(await dormer([]).exit).toEqual({ code: 1, stdout: "", stderr: asked.stdout });
});

it.each([
  [["deev"], "Did you mean dev?"],
  [["dev", "--prot", "1"], "Did you mean --port?"],
  [["dev", "--port", "http"], "from 0 to 65535"],
  [["dev", "--port", "65536"], "from 0 to 65535"],
  [["chat", "--url", "localhost:5135"], "Give a whole URL"],
  [["init", "--template", "vue"], "class, decorators"],
])("ends the mistake %j with a command that works", async (args, advice) => {
  const { code, stderr } = await dormer(args).exit;
  expect(code).toBe(1);
  expect(stderr).toContain(advice);
  const help = await paste(lineWith(stderr, "Try: ").slice("Try: ".length)).exit;
  expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining("Usage: dormer") });
});

it.each([[["--help"]], [["chat", "--url", "http://127.0.0.1:0"]]])(
  "runs %j without loading the server or the bundler",
  async (args) => {
    const hooks = writeFiles(scratchFolder(), {
      "register.mjs": `import { register } from "node:module"; register("./log.mjs", import.meta.url);`,
      "log.mjs": `import { appendFileSync } from "node:fs";
        export function load(url, context, next) {
          appendFileSync(new URL("./loaded", import.meta.url), url + "\\n");
          return next(url, context);
        }`,
    });
    await launch(process.execPath, ["--import", `${hooks}/register.mjs`, MAIN, ...args]).exit;
    const loaded = readFileSync(`${hooks}/loaded`, "utf8");
    expect(loaded).toContain("commander");
    expect(loaded).not.toMatch(/node_modules\/(esbuild|zod|hono|tar)\/|dist\/(engine|store)\//);
  },
);
