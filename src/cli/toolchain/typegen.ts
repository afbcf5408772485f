/** `dormer typegen`: writes an agent's declarations as types, beside its entry file. */
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { readProject } from "../../build/project.js";
import { shownPath } from "../../build/shown-path.js";
import { HEADER, generateTypes } from "../../build/typegen/generate.js";
import { commandLine } from "../installation.js";
import { printLine } from "../terminal.js";

const TYPES_FILE = "dormer-env.d.ts";

export async function runTypegen(folder: string, options: { check?: boolean }): Promise<void> {
  const { manifest, entry } = await readProject(path.resolve(folder));
  const file = shownPath(path.dirname(entry), TYPES_FILE);
  const types = generateTypes(manifest);
  // Git may have changed the line endings.
  const existing = (await readFile(file, "utf8").catch(() => "")).replaceAll("\r\n", "\n");

  if (existing === types) return printLine(process.stdout, `${file} is up to date.`);
  if (options.check) {
    throw new Error(`${file} is out of date. Run: ${commandLine("typegen", folder)}`);
  }
  if (existing !== "" && !existing.includes(HEADER)) {
    throw new Error(`${file} was not written by dormer typegen. Rename it, and run this again.`);
  }
  await writeFile(file, types);
  printLine(process.stdout, `Wrote ${file}`, "green");
}
