import { expect, it } from "vitest";
import { BuildError } from "../../src/build/build-error.js";
import { buildAgent } from "../../src/build/build.js";
import { scratchFolder, writeFiles } from "../support/server.js";

const AGENT = "export default class {}";

/** Why a small project with these files does not build, with paths from its folder. */
async function problemWith(files) {
  const base = { "package.json": '{ "name": "agent" }', "src/index.ts": AGENT };
  const folder = writeFiles(scratchFolder(), { ...base, ...files });
  const error = await buildAgent(folder).catch((error) => error);
  expect(error).toBeInstanceOf(BuildError);
  return error.message.replaceAll(`${folder}/`, "");
}

it.each([
  [
    "a syntax error",
    `\nconst "é" = 1;`,
    'src/index.ts:2:7: Expected identifier but found "\\"é\\""',
  ],
  ["an error after wide characters", `"ééé"; const = 1;`, "src/index.ts:1:14: "],
  ["an error in a file from Windows", "\ufeff\r\n\r\nconst = 1;\r\n", "src/index.ts:3:7: "],
  ["a missing file", `\nimport "./gone";`, 'src/index.ts:2:8: Could not resolve "./gone"\n'],
  ["a missing package", `import "left-out";`, '"left-out". Is it installed? Try: npm install'],
  ["a missing export", `import { Nope } from "dormer"; Nope();`, /index\.ts:1:10: .*"Nope"/],
  ["a Node module", `import "node:fs";`, 'src/index.ts:1:8: "node:fs" is part of Node'],
  ["a top-level await", "await 1;", /index\.ts:1:1: .*onInit/],
])("gives the file and line of %s", async (_name, source, expected) => {
  expect(await problemWith({ "src/index.ts": `${source}\n${AGENT}` })).toMatch(expected);
});

it("reports the faults of several files at once", async () => {
  const problem = await problemWith({
    "src/index.ts": `import "./a"; import "./b"; ${AGENT}`,
    "src/a.ts": "const = 1;",
    "src/b.ts": `\nimport "./c";`,
  });
  expect(problem.match(/^src\/\S+/gm)).toEqual(["src/a.ts:1:7:", "src/b.ts:2:8:"]);
});

it("quotes only the faulty part of a minified line", async () => {
  const filler = "f();".repeat(50_000);
  const problem = await problemWith({ "src/index.ts": `${filler}const=1;${filler}` });
  expect(problem).toMatch(/^src\/index\.ts:1:200006: .*\n.*const=1;/);
  expect(problem.length).toBeLessThan(300);
});

it.each([
  [{ "src/index.ts": "export class A {}" }, "src/index.ts has no default export"],
  [{ "package.json": "{ name }" }, "package.json is not UTF-8 JSON"],
  [{ "package.json": "{}" }, 'package.json: id is missing: set "id"'],
  [{ "package.json": '{ "name": "a/b" }' }, "package.json: id may have up to 64 letters"],
  [{ "tsconfig.json": "{\n  oops\n}" }, "tsconfig.json:2:3: "],
])("says what is wrong with %j", async (files, expected) => {
  expect(await problemWith(files)).toContain(expected);
});

it.each([
  ["export default {\n  id: ,\n};", "dormer.config.ts:2:7: "],
  ["\nexport default missing;", /missing is not defined\n.*dormer\.config\.ts:2:16\)?$/],
  [`throw "plain text";`, "dormer.config.ts threw plain text"],
  ["export const id = 1;", "dormer.config.ts needs: export default defineAgent"],
  [`export default { entry: "./gone.ts" };`, "gone.ts does not exist"],
  [`export default { entri: "a.ts" };`, /dormer\.config\.ts: .*"entri"/],
  [`export default { lifecycle: { idleTimeout: "soon" } };`, /idleTimeout must be .*"5m"/],
  [`export default { config: { since: new Date() } };`, "config.since must be JSON"],
  [
    `export default { settings: [{ key: "n", type: "number", default: "5" }] };`,
    '"n" must have a number as its default',
  ],
  [`export default { fetch: { allow: ["example.com"] } };`, "fetch.allow.0 must be an origin"],
])("says what is wrong with the config %j", async (config, expected) => {
  expect(await problemWith({ "dormer.config.ts": config })).toMatch(expected);
});
