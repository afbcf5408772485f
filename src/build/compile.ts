/** Runs esbuild on an agent's files: once for its config, and once for its code. */
import path from "node:path";
import { type BuildFailure, type BuildOptions, type Message, type Plugin, build } from "esbuild";
import { BUNDLE_FILENAME } from "../protocol/manifest.js";
import { CompileError, type Fault } from "./build-error.js";
import { ARCHIVE_NAMESPACE } from "./host.js";
import { OWN_NAMESPACE, ownPackage } from "./own-package.js";
import { PRELUDE_NAMESPACE } from "./prelude.js";
import { OWN_SOURCE, renameSources } from "./stack.js";

export interface Compiled {
  code: string;
  sourceMap: string;
  /** The author's files that went into it, as absolute paths. */
  inputs: string[];
}

const FOR_EXECUTOR: BuildOptions = {
  format: "iife",
  platform: "browser",
  conditions: ["worker"],
  // Node has no decorators, so both flavours are compiled away.
  target: "node26",
};

/** `reword` may replace an error of esbuild's with one that suits an agent. */
export async function compile(
  folder: string,
  options: BuildOptions,
  reword = (message: Message): Message => message,
): Promise<Compiled> {
  const loaded = new Set<string>();
  const inputs = (): string[] => [...loaded].sort();
  const { stdin, plugins = [] } = options;
  const { outputFiles } = await build({
    ...FOR_EXECUTOR,
    ...options,
    stdin: stdin && { ...stdin, resolveDir: folder, sourcefile: OWN_SOURCE },
    absWorkingDir: folder,
    outfile: BUNDLE_FILENAME,
    bundle: true,
    write: false,
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
    plugins: [recordInputs(folder, loaded), ...plugins, ownPackage],
  }).catch((error: Partial<BuildFailure> & Error) => {
    if (!error.errors) throw error;
    const faults = error.errors.map((message) => toFault(folder, reword(message)));
    throw new CompileError(faults, inputs());
  });

  const output = (name: string): string =>
    outputFiles.find((file) => path.basename(file.path) === name)!.text;
  const sourceMap = renameSources(output(`${BUNDLE_FILENAME}.map`), sourceName);
  return { code: output(BUNDLE_FILENAME), sourceMap, inputs: inputs() };
}

/** Unlike a metafile, this also tells what a failed build read. */
function recordInputs(folder: string, loaded: Set<string>): Plugin {
  return {
    name: "inputs",
    setup(build) {
      for (const namespace of ["file", ARCHIVE_NAMESPACE]) {
        build.onLoad({ filter: /^/, namespace }, (args) => {
          const file = path.resolve(folder, args.path);
          if (!path.relative(folder, file).split(path.sep).includes("node_modules"))
            loaded.add(file);
          return undefined;
        });
      }
    },
  };
}

function toFault(folder: string, { text, location }: Message): Fault {
  if (!location) return { text };
  const { file, line, column, lineText } = location;
  // esbuild counts bytes, and editors count characters.
  const offset = Buffer.from(lineText).toString("utf8", 0, column).length;
  return { text, place: { file: path.resolve(folder, fileName(file)), line, offset, lineText } };
}

/** Marks Dormer's own files, so that stack traces can leave their frames out. */
function sourceName(source: string): string {
  if ([OWN_NAMESPACE, PRELUDE_NAMESPACE].some((own) => source.startsWith(`${own}:`)))
    return OWN_SOURCE;
  // Only the names of files on disk are URLs.
  return fileName(source) === source ? decodeURIComponent(source) : fileName(source);
}

function fileName(name: string): string {
  return name.startsWith(`${ARCHIVE_NAMESPACE}:`) ? name.slice(ARCHIVE_NAMESPACE.length + 1) : name;
}
