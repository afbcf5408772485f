/** Runs the checks on the files of a build. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type * as Babel from "@babel/parser";
import type { Program } from "estree";
import type { AgentManifest } from "../../protocol/manifest.js";
import type { Fault } from "../build-error.js";
import { isInside } from "../host.js";
import { type Declarations, declarationsOf } from "./check.js";
import { CHECKS, TELLING_WORDS } from "./checks.js";
import { Syntax } from "./syntax.js";

const SCRIPT = /\.[cm]?[jt]sx?$/;
const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;

export function checkFiles(files: string[], folder: string, manifest: AgentManifest): Fault[] {
  const declarations = declarationsOf(manifest);
  // Code from outside the folder may also serve other agents, with declarations of their own.
  return files
    .filter((file) => SCRIPT.test(file))
    .flatMap((file) => checkFile(file, isInside(folder, file) ? declarations : undefined));
}

function checkFile(file: string, declarations: Declarations | undefined): Fault[] {
  const source = new TextDecoder().decode(readFileSync(file));
  const program = TELLING_WORDS.test(source) && parse(file, source);
  if (!program) return [];
  const syntax = new Syntax(program);
  const lines = source.split(LINE_BREAK);
  return Object.values(CHECKS)
    .flatMap(({ check }) => [...check(syntax, { declarations: () => declarations })])
    .map(({ node, message }) => {
      const { line, column } = node.loc!.start;
      return { text: message, place: { file, line, offset: column, lineText: lines[line - 1]! } };
    });
}

/** Whether a file is valid is for the bundler to say. One that this cannot read is not checked. */
function parse(file: string, source: string): Program | undefined {
  // Loaded on first use, and not by `import`, which would first scan all of it for its exports.
  const babel = createRequire(import.meta.url)("@babel/parser") as typeof Babel;
  const plugins: Babel.ParserPlugin[] = [
    ["estree", { classFeatures: true }],
    "decorators",
    "decoratorAutoAccessors",
  ];
  if (/tsx?$/.test(file)) plugins.push("typescript");
  if (file.endsWith("x")) plugins.push("jsx");
  try {
    const options = { sourceType: "module", errorRecovery: true, attachComment: false } as const;
    return babel.parse(source, { ...options, plugins }).program as unknown as Program;
  } catch {
    return undefined;
  }
}
