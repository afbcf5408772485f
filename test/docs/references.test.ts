/** The manual points only at things that exist, and leaves out none of what it lists. */
import { existsSync, readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { SCHEMA } from "../../src/store/sqlite/schema.js";
import { ROOT, dormer } from "../cli/processes.js";

const read = (file) => readFileSync(path.join(ROOT, file), "utf8");
const exists = (...parts) => existsSync(path.join(ROOT, ...parts));
const proseOf = (page) => read(page).replace(/^ *```[^]*?^ *```/gm, "");
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

const manual = readdirSync(path.join(ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);
const pages = ["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md", ...manual];

/** As GitHub makes them. */
function anchorsOf(page) {
  return matches(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function isBroken(page, link) {
  const [file, anchor] = link.split("#");
  const target = file ? path.join(path.dirname(page), file) : page;
  return !exists(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

function expectAllNamed(names, text) {
  expect(names).not.toEqual([]);
  expect(names.filter((name) => !text.includes(name))).toEqual([]);
}

it("has no link to a missing page or heading", () => {
  const broken = pages.flatMap((page) =>
    matches(proseOf(page), /\]\((?!https?:)([^)]+)\)/g)
      .filter((link) => isBroken(page, link))
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

it.each(["ARCHITECTURE.md", "CONTRIBUTING.md"])("names only real paths in %s", (page) => {
  const paths = matches(proseOf(page), /`([\w./-]+(?:\/|\.[jt]sx?))`/g);
  expect(paths).not.toEqual([]);
  expect(paths.filter((name) => !exists(name) && !exists("src", name))).toEqual([]);
});

it("lists every page in the README", () => {
  expectAllNamed(manual, read("README.md"));
});

it("describes every folder, private record and table", () => {
  const names = [
    ...readdirSync(path.join(ROOT, "src")),
    ...matches(read("src/engine/log/records.ts"), /\| \[kind: "(.*?)"/g),
    ...matches(SCHEMA, /CREATE TABLE (\w+)/g),
  ];
  const firstCells = matches(read("ARCHITECTURE.md"), /^\|(.*?)\|/gm).join();
  expectAllNamed(
    names.map((name) => `\`${name}\``),
    firstCells,
  );
});

it("mentions every command and every option of dormer serve", async () => {
  const [help, serveHelp] = await Promise.all([
    dormer(["--help"]).exit,
    dormer(["serve", "--help"]).exit,
  ]);
  const commands = matches(help.stdout, /^ {2}(?!help)([a-z]+) /gm);
  expectAllNamed(
    commands.map((name) => `${name}\``),
    read("docs/cli.md"),
  );
  expectAllNamed(matches(serveHelp.stdout, /^ {2}(--[\w-]+)/gm), read("docs/operations.md"));
});
