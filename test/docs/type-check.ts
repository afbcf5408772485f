/** Type-checks sources against the built package, as a strict project that installed it would. */
import { mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import ts from "typescript";
import { ROOT } from "../cli/processes.js";
import { scratchFolder, writeFiles } from "../support/server.js";

const OPTIONS = {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.NodeNext,
  moduleDetection: ts.ModuleDetectionKind.Force,
  jsx: ts.JsxEmit.ReactJSX,
  types: ["node"],
  strict: true,
  verbatimModuleSyntax: true,
  noEmit: true,
};

const BLOCK = /^( *)```(tsx?)\b.*\n([^]*?)^\1```/gm;
const DECORATOR = /^\s*@\w/m;

/** A page's TypeScript blocks as files, each at the same lines as on the page. */
export function codeBlocks(page, markdown) {
  const files = [...markdown.matchAll(BLOCK)].map(({ 2: extension, 3: code, index }) => {
    const fenceLine = markdown.slice(0, index).split("\n").length;
    return [`${page}/${fenceLine}.${extension}`, "\n".repeat(fenceLine) + code];
  });
  return Object.fromEntries(files);
}

/** Sources with decorators are checked under both flavours. */
export function typeErrors(sources) {
  const folder = install(sources);
  const names = Object.keys(sources);
  const decorated = names.filter((name) => DECORATOR.test(sources[name]));
  const host = cachingHost(folder);
  const legacy = check(host, decorated, { ...OPTIONS, experimentalDecorators: true });
  return [
    ...check(host, names, OPTIONS),
    ...legacy.map((error) => `With legacy decorators, ${error}`),
  ];
}

/** The project finds Dormer in its own node_modules, and other packages in the one above. */
function install(sources) {
  const outer = scratchFolder();
  const folder = path.join(outer, "project");
  mkdirSync(path.join(folder, "node_modules"), { recursive: true });
  symlinkSync(ROOT, path.join(folder, "node_modules/dormer"));
  symlinkSync(path.join(ROOT, "node_modules"), path.join(outer, "node_modules"));
  return writeFiles(folder, { ...sources, "package.json": '{ "type": "module" }' });
}

/** Parsing the libraries' declarations is most of the work, so both checks share it. */
function cachingHost(folder) {
  const host = ts.createCompilerHost(OPTIONS);
  const files = new Map();
  return {
    ...host,
    getCurrentDirectory: () => folder,
    getSourceFile(name, ...rest) {
      if (!files.has(name)) files.set(name, host.getSourceFile(name, ...rest));
      return files.get(name);
    },
  };
}

/** Dormer's own declarations are checked too. Those of other packages are not. */
function check(host, names, options) {
  const roots = names.map((name) => path.join(host.getCurrentDirectory(), name));
  const program = ts.createProgram(roots, options, host);
  const files = program.getSourceFiles().filter((file) => !file.fileName.includes("node_modules"));
  const diagnostics = [
    ...program.getOptionsDiagnostics(),
    ...files.flatMap((file) => program.getSyntacticDiagnostics(file)),
    ...files.flatMap((file) => program.getSemanticDiagnostics(file)),
  ];
  return diagnostics.map((diagnostic) => ts.formatDiagnostic(diagnostic, host).trim());
}
