import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { ESLint } from "eslint";
import { expect, it } from "vitest";
import { ROOT } from "../cli/processes.js";
import { scratchFolder, writeFiles } from "../support/server.js";

const config = (...aliases) =>
  `console.log("noise"); export default ${JSON.stringify({ id: "a", cubbies: aliases.map((alias) => ({ alias })) })};`;
const SOURCE = `import type { Context } from "dormer";\nexport default (ctx: Context) => ctx.cubby("notes");`;

/** A project with Dormer installed, and the ESLint config that the docs give. */
function project(files) {
  const [, documented] = /```js\n([^]*?)```/.exec(readFileSync(`${ROOT}docs/toolchain.md`, "utf8"));
  const cwd = writeFiles(scratchFolder(), { "eslint.config.mjs": documented, ...files });
  mkdirSync(path.join(cwd, "node_modules"), { recursive: true });
  symlinkSync(ROOT, path.join(cwd, "node_modules/dormer"));
  symlinkSync(`${ROOT}node_modules/typescript-eslint`, `${cwd}/node_modules/typescript-eslint`);
  const eslint = new ESLint({ cwd });
  const lint = async () =>
    (await eslint.lintFiles(".")).flatMap(({ filePath, messages }) =>
      messages.map(({ line, message }) => `${path.relative(cwd, filePath)}:${line} ${message}`),
    );
  return { cwd, lint };
}

it("holds each agent to its own config, and follows changes to it", async () => {
  const { cwd, lint } = project({
    "a/dormer.config.ts": config("notes"),
    "a/src/index.ts": SOURCE,
    "b/dormer.config.ts": 'export { default } from "./settings";',
    "b/settings.ts": config(),
    "b/src/index.ts": SOURCE,
    "library/package.json": "{}",
    "library/helpers.ts": SOURCE,
  });
  expect(await lint()).toEqual([expect.stringContaining('b/src/index.ts:2 The cubby "notes"')]);
  writeFiles(cwd, { "b/settings.ts": config("notes") });
  expect(await lint()).toEqual([]);
});

it("says why a config cannot be read, and still checks the rest", async () => {
  const { lint } = project({
    "dormer.config.ts": 'export default { id: "a", cubies: [] };',
    "src/index.ts": `${SOURCE}\nimport "node:fs";`,
  });
  expect(await lint()).toEqual([
    expect.stringMatching(/index\.ts:1 The agent's config cannot be read.*"cubies"/),
    expect.stringContaining('index.ts:3 "node:fs" is part of Node'),
  ]);
});

it("lets tests and configs use Node, and a package stand in for a module", async () => {
  const { lint } = project({
    "dormer.config.ts": 'import "node:fs";',
    "src/index.test.ts": 'import "node:fs";',
    "src/index.ts": 'import "buffer";\nimport "events";',
    "node_modules/buffer/package.json": "{}",
  });
  expect(await lint()).toEqual([expect.stringContaining('src/index.ts:2 "events"')]);
});
