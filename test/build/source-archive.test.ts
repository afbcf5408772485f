import { existsSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, it } from "vitest";
import { readAgentArchive } from "../../src/build/archive.js";
import { confinedTo } from "../../src/build/archives/confined-host.js";
import { buildAgent, buildOn } from "../../src/build/build.js";
import { say } from "../cli/agents.js";
import { scratchFolder, serve, writeFiles } from "../support/server.js";
import { refusalOf, tarball } from "./tarballs.js";

const agent = (reply, imports = "") => `import { BaseAgent } from "dormer"; ${imports}
  class MyAgent extends BaseAgent { async onMessage(ctx) { await ctx.sendMessage(${reply}); } }
  export default (config) => new MyAgent(config);`;

const PLAIN = {
  "package.json": '{ "name": "agent", "version": "1.0.0" }',
  "tsconfig.json": "{}",
  "src/index.ts": agent('"Hello"'),
};

it("builds a plain package in a top folder", async () => {
  const bundle = await readAgentArchive(tarball(PLAIN, "my-agent/"));
  expect(bundle.manifest).toMatchObject({ id: "agent", version: "1.0.0" });
  expect(JSON.parse(bundle.sourceMap).sources).toContain("src/index.ts");
  expect(await say((await serve(bundle)).url)).toBe("Hello");
});

it("finds packages, aliases, migrations and schemas as a folder's build does", async () => {
  const files = {
    "package.json": '{ "name": "agent", "imports": { "#f": "./src/f.ts" } }',
    "tsconfig.json": '{ /* note */ "extends": "./config/base", }',
    "config/base.json": `{ "compilerOptions": { // "note"
      "experimentalDecorators": true, "paths": { "@/*": ["../src/*"] } } }`,
    "dormer.config.ts": `import { defineAgent } from "dormer/config";
      const schema = { "~standard": { jsonSchema: { input: () => ({ type: "number" }) } } };
      export default defineAgent({
        cubbies: [{ alias: "notes", migrations: "./sql" }],
        events: { ping: { schema } },
      });`,
    "sql/1-notes.sql": "CREATE TABLE notes (text)",
    "src/index.ts": `import { OnEvent } from "dormer";
      import a from "a/part"; import b from "@scope/b"; import d from "@/d.js";
      import { e } from "./e"; import f from "#f";
      export default class {
        @OnEvent("user_message") reply(event, ctx) { return ctx.sendMessage(a + b + d + e + f); }
      }`,
    "src/d.ts": 'export default "d" as string;',
    "src/e/index.json": '{ "e": "e" }',
    "src/f.ts": 'export default "f";',
    "node_modules/a/package.json":
      '{ "exports": { "./*": { "node": "./no.js", "worker": "./lib/*.js" } } }',
    "node_modules/a/lib/part.js": 'export default "a";',
    "node_modules/@scope/b/package.json":
      '{ "main": "node", "browser": { "./node.js": "./web.js", "fs": false } }',
    "node_modules/@scope/b/node.js": 'require("http");',
    "node_modules/@scope/b/web.js": 'require("fs"); module.exports = "b" + require("c");',
    "node_modules/@scope/b/node_modules/c/index.js": 'module.exports = "c";',
    "node_modules/c/index.js": 'module.exports = "wrong";',
  };
  const command = { "node_modules/.bin/a": { type: "SymbolicLink", linkpath: "../a/cli.js" } };
  const bundle = await readAgentArchive(tarball({ ...files, ...command }));
  const fromFolder = await buildAgent(writeFiles(scratchFolder(), files));
  expect(bundle.manifest).toEqual(fromFolder.bundle.manifest);
  expect(bundle.code).toContain("__decorateClass");
  expect(await say((await serve(bundle)).url)).toBe("abcdef");
});

it("runs the checks, and names files as the archive does", async () => {
  const source = `import "node:fs";\n${agent('ctx.cubby("notes")')}`;
  expect(await refusalOf(tarball({ ...PLAIN, "src/index.ts": source }))).toMatch(
    /^src\/index\.ts:1:8: "node:fs" is part of Node[^]*^src\/index\.ts:3:\d+: The cubby "notes"/m,
  );
});

it.each([
  ["loops", "for (;;);", "did not finish"],
  ["exits", "\nprocess.exit(0);", /threw TypeError.*\n.*dormer\.config\.ts:2:/],
])("fails only the deploy whose config %s", async (_name, code, reason) => {
  const files = { ...PLAIN, "dormer.config.ts": `${code} export default {};` };
  expect(await refusalOf(tarball(files))).toMatch(reason);
});

describe("an unpacked archive", () => {
  const MARK = "beyond-the-archive";

  /** Builds beside files that it must not read. Gives all that an uploader would get to see. */
  async function outcomeOf(filesFor) {
    const outer = writeFiles(scratchFolder(), {
      "outside.ts": `export default "${MARK}";`,
      "outside.json": `{ ${MARK}`,
      "package.json": `{ ${MARK}`,
      "tsconfig.json": `{ ${MARK}`,
      "outside.map": JSON.stringify({ version: 3, sources: [MARK], names: [], mappings: "AAAA" }),
      "sql/1-a.sql": `-- ${MARK}`,
      "node_modules/outside/index.js": `export default "${MARK}";`,
    });
    const root = writeFiles(path.join(outer, "root"), { ...PLAIN, ...filesFor(outer) });
    const outcome = await (async () =>
      JSON.stringify(await buildOn(confinedTo(root), root)))().catch((error) => error.message);
    expect(outcome).not.toContain(MARK);
    expect(existsSync(path.join(outer, "written"))).toBe(false);
    return outcome;
  }

  const importing = (specifier) => ({
    "src/index.ts": agent("x", `import x from "${specifier}";`),
  });
  const withTsconfig = (tsconfig) => ({ "tsconfig.json": JSON.stringify(tsconfig) });
  const withConfig = (config) => ({
    "dormer.config.ts": `export default ${JSON.stringify(config)}`,
  });
  const withPackage = (manifest) => ({
    ...importing("inner"),
    "node_modules/inner/package.json": JSON.stringify(manifest),
  });

  it.each([
    ["a relative import", () => importing("../../outside")],
    ["an absolute import", (outer) => importing(`${outer}/outside.ts`)],
    ["a package above it", () => importing("outside")],
    ["a package's main", () => withPackage({ main: "../../../outside.ts" })],
    ["a package's exports", () => withPackage({ exports: "./../../../outside.ts" })],
    [
      "baseUrl",
      () => ({ ...importing("outside"), ...withTsconfig({ compilerOptions: { baseUrl: ".." } }) }),
    ],
    [
      "paths",
      () => ({
        ...importing("x"),
        ...withTsconfig({ compilerOptions: { paths: { x: ["../outside"] } } }),
      }),
    ],
    ["an import in its config", () => ({ "dormer.config.ts": 'import "../outside.json";' })],
    [
      "Node in its config",
      (outer) => ({
        "dormer.config.ts": `require("node:fs").writeFileSync("${outer}/written", "");`,
      }),
    ],
  ])("cannot reach outside through %s", async (_name, filesFor) => {
    expect(await outcomeOf(filesFor)).toContain("Could not resolve");
  });

  it.each([
    ["extends", () => withTsconfig({ extends: "../outside.json" })],
    ["entry", () => withConfig({ entry: "../outside.ts" })],
    [
      "migrations",
      (outer) => withConfig({ cubbies: [{ alias: "a", migrations: `${outer}/sql` }] }),
    ],
  ])("cannot reach outside through %s", async (_name, filesFor) => {
    expect(await outcomeOf(filesFor)).toMatch(/(outside|not in) the archive/);
  });

  it("builds without searching for the files of a computed import", async () => {
    const outcome = await outcomeOf(() => ({
      "src/index.ts": agent("require(`../../out${ctx.x}.ts`)"),
    }));
    expect(JSON.parse(outcome).bundle.code).toContain("../../out${");
  });

  it.each([
    ["relative", () => "../../outside.map"],
    ["absolute", (outer) => pathToFileURL(`${outer}/outside.map`)],
  ])("builds without following a source map comment that is %s", async (_name, urlFor) => {
    const outcome = await outcomeOf((outer) => ({
      "src/index.ts": `${PLAIN["src/index.ts"]}\n//# sourceMappingURL=${urlFor(outer)}`,
    }));
    expect(JSON.parse(outcome).bundle.code).toContain("Hello");
  });
});
