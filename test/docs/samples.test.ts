import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { ROOT } from "../cli/processes.js";
import { codeBlocks, typeErrors } from "./type-check.js";

const read = (file) => readFileSync(path.join(ROOT, file), "utf8");

function filesIn(folder, pattern) {
  return readdirSync(path.join(ROOT, folder), { recursive: folder !== "." })
    .filter((name) => pattern.test(name) && !name.includes("node_modules"))
    .map((name) => path.join(folder, name));
}

it("type-checks the docs' samples, the examples, the templates and every authoring shape", () => {
  const pages = [...filesIn(".", /^README\.md$/), ...filesIn("docs", /\.md$/)];
  const blocks = Object.assign({}, ...pages.map((page) => codeBlocks(page, read(page))));
  const files = ["examples", "templates", "test/docs/shapes"]
    .flatMap((folder) => filesIn(folder, /\.tsx?$/))
    .map((file) => [file, read(file)]);

  expect(Object.keys(blocks)).not.toEqual([]);
  expect(typeErrors({ ...blocks, ...Object.fromEntries(files) })).toEqual([]);
});

it("finds a wrong sample at its line, and one that suits only standard decorators", () => {
  const page = [
    "1. In a list:",
    "   ```ts",
    '   import { Missing } from "dormer";',
    "   ```",
    "```sh",
    "not TypeScript",
    "```",
    "```ts",
    "declare function standard(method: unknown, context: ClassMethodDecoratorContext): void;",
    "class Sample {",
    "  @standard method() {}",
    "}",
    "```",
  ].join("\n");
  expect(typeErrors(codeBlocks("page.md", page))).toEqual([
    expect.stringMatching(/^page\.md\/2\.ts\(3,13\).*'Missing'/),
    expect.stringMatching(/^With legacy decorators, page\.md\/8\.ts\(11,/),
  ]);
});
