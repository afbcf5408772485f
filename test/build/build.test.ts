import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import path from "node:path";
import { transform } from "esbuild";
import { describe, expect, it } from "vitest";
import { buildAgent } from "../../src/build/build.js";
import { say } from "../cli/agents.js";
import { ROOT } from "../cli/processes.js";
import { scratchFolder, serve, writeFiles } from "../support/server.js";

const DECORATED = `import { OnClose, OnEvent, OnStart } from "dormer";
export default class Greeter {
  greeting = "asleep";
  @OnStart wake() { this.greeting = "Hello"; }
  @OnEvent("user_message") async greet(event, ctx) {
    await ctx.sendMessage(this.greeting + " " + event.payload.text);
  }
  @OnClose() leave(ctx, reason) { console.info(reason); }
}`;

const project = (files, folder = scratchFolder()) =>
  writeFiles(folder, { "package.json": '{ "name": "agent" }', ...files });
const bundleOf = async (folder) => (await buildAgent(folder)).bundle;

describe.each([
  ["standard", false],
  ["legacy", true],
])("%s decorators", (_flavour, experimentalDecorators) => {
  const tsconfig = JSON.stringify({
    compilerOptions: { target: "ESNext", experimentalDecorators },
  });
  const folder = () => project({ "src/index.ts": DECORATED, "tsconfig.json": tsconfig });

  async function expectEveryHookToRun(bundle) {
    const server = await serve(bundle);
    expect(await say(server.url, "you")).toBe("Hello you");
    await server.close();
    expect(server.logs.map(({ text }) => text)).toEqual(["idle_timeout"]);
  }

  it("follow the project's tsconfig.json", async () => {
    const bundle = await bundleOf(folder());
    expect(bundle.code.includes("__decorateClass")).toBe(experimentalDecorators);
    await expectEveryHookToRun(bundle);
  });

  it("work when the bundle is minified", async () => {
    const { manifest, code } = await bundleOf(folder());
    const minified = await transform(code, { minify: true, target: "node26" });
    expect(minified.code).not.toContain('OnEvent("user_message")');
    await expectEveryHookToRun({ manifest, code: minified.code });
  });
});

it("bundles a chain of three workspace packages, which then runs without them", async () => {
  const root = scratchFolder();
  const chain = {
    a: `import { b } from "@shop/b"; export const a = "a" + b;`,
    b: `import { c } from "@shop/c"; export const b: string = "b" + c;`,
    c: `export const c = "c";`,
  };
  mkdirSync(path.join(root, "node_modules/@shop"), { recursive: true });
  for (const [name, source] of Object.entries(chain)) {
    const files = { "package.json": '{ "exports": "./index.ts" }', "index.ts": source };
    const folder = writeFiles(path.join(root, "packages", name), files);
    symlinkSync(folder, path.join(root, "node_modules/@shop", name));
  }
  const source = `import { a } from "@shop/a"; ${DECORATED.replace('"Hello"', "a")}`;
  const { bundle, inputs } = await buildAgent(project({ "src/index.ts": source }, `${root}/bot`));
  expect(inputs).toContain(path.join(root, "packages/c/index.ts"));

  rmSync(root, { recursive: true });
  expect(await say((await serve(bundle)).url, "d")).toBe("abc d");
});

it("counts neither installed packages nor Dormer among the author's files", async () => {
  const folder = project({
    "src/index.ts": `import "dependency"; ${DECORATED}`,
    "node_modules/dependency/index.js": "globalThis.loaded = true;",
  });
  const { bundle, inputs } = await buildAgent(folder);
  expect(bundle.code).toContain("globalThis.loaded");
  expect(inputs.filter((file) => !file.startsWith(folder) || /node_modules/.test(file))).toEqual(
    [],
  );
});

it("builds the same bundle wherever the folder is, with no path of this machine in it", async () => {
  const files = { "src/index.ts": DECORATED };
  const bundle = await bundleOf(project(files));
  expect(await bundleOf(project(files, `${scratchFolder()}/deeper/50% #é`))).toEqual(bundle);
  expect(JSON.stringify(bundle)).not.toContain(ROOT.slice(1));
});

it("builds files saved on Windows as it builds clean ones", async () => {
  const files = {
    "package.json": '{\n  "name": "@shop/agent",\n  "version": "1.2.3"\n}\n',
    "tsconfig.json": '{\n  "compilerOptions": { "experimentalDecorators": true }\n}\n',
    "dormer.config.ts": "export default {\n  config: { text: `two\nlines` },\n};\n",
    "src/data.json": '{\n  "word": "Hello"\n}\n',
    "src/index.ts": `import data from "./data.json";\n${DECORATED.replace('"Hello"', "data.word")}`,
  };
  const fromWindows = Object.fromEntries(
    Object.entries(files).map(([name, text]) => [name, `\ufeff${text.replaceAll("\n", "\r\n")}`]),
  );
  const { manifest, code } = await bundleOf(project(files));
  expect(manifest).toMatchObject({ id: "agent", version: "1.2.3", config: { text: "two\nlines" } });
  expect(await bundleOf(project(fromWindows))).toMatchObject({ manifest, code });
});

it("lets the config override package.json, and fills in what it leaves out", async () => {
  const { manifest } = await bundleOf(
    project({
      "dormer.config.ts": `import { defineAgent } from "dormer/config";
        export default defineAgent({
          id: "echo",
          entry: "./agent.ts",
          config: { prefix: "You said:" },
          lifecycle: { idleTimeout: "30s" },
        });`,
      "agent.ts": DECORATED,
    }),
  );
  expect(manifest).toMatchObject({
    id: "echo",
    config: { prefix: "You said:" },
    fetch: { allow: [] },
    lifecycle: { idleTimeoutMs: 30_000, whenBusy: "queue" },
  });
});

it.each(["src/50% #é.ts", "src/%41.ts"])("names %s in a stack trace", async (file) => {
  const server = await serve(
    project({
      [file]: `export function fail() {\n  throw new Error("no");\n}`,
      "src/index.ts": `import { fail } from "../${file}";\n${DECORATED.replace("this.greeting +", "fail() +")}`,
    }),
  );
  await say(server.url);
  expect(server.logs[0].text.split("\n").slice(1)).toEqual([
    `    at fail (${file}:2:9)`,
    expect.stringContaining("(src/index.ts:7:"),
  ]);
});
