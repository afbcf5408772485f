/** Runs esbuild on an agent's files: once for its config, and once for its code. */
import path from "node:path";
import { type BuildFailure, type BuildOptions, type Message, build } from "esbuild";
import { BUNDLE_FILENAME } from "../protocol/manifest.js";
import { toBuildError } from "./build-error.js";
import { isOwnFile, ownPackage } from "./own-package.js";
import { PRELUDE_NAMESPACE } from "./prelude.js";
import { OWN_SOURCE, renameSources } from "./stack.js";

export interface Compiled {
  code: string;
  sourceMap: string;
  /** The author's files that went into it, as absolute paths. */
  inputs: string[];
}

/** `reword` may replace an error of esbuild's with one that suits an agent. */
export async function compile(
  folder: string,
  options: BuildOptions,
  reword = (message: Message): Message => message,
): Promise<Compiled> {
  const { outputFiles, metafile } = await build({
    ...options,
    absWorkingDir: folder,
    outfile: BUNDLE_FILENAME,
    bundle: true,
    write: false,
    metafile: true,
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
    plugins: [...(options.plugins ?? []), ownPackage],
  }).catch((error: Partial<BuildFailure> & Error) => {
    throw error.errors ? toBuildError(folder, error.errors.map(reword)) : error;
  });

  const output = (name: string): string =>
    outputFiles.find((file) => path.basename(file.path) === name)!.text;
  const inputs = Object.keys(metafile.inputs)
    .filter(
      (input) =>
        input !== OWN_SOURCE &&
        !input.startsWith(PRELUDE_NAMESPACE) &&
        !input.split("/").includes("node_modules"),
    )
    .map((input) => path.resolve(folder, input))
    .filter((input) => !isOwnFile(input));
  return {
    code: output(BUNDLE_FILENAME),
    sourceMap: markOwnSources(output(`${BUNDLE_FILENAME}.map`), folder),
    inputs,
  };
}

/** Hides where Dormer is installed, and lets stack traces leave its frames out. */
function markOwnSources(sourceMap: string, folder: string): string {
  return renameSources(sourceMap, (url) => {
    const source = decodeURIComponent(url);
    return source.startsWith(PRELUDE_NAMESPACE) || isOwnFile(path.resolve(folder, source))
      ? OWN_SOURCE
      : source;
  });
}
