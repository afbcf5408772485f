/** Bundles an agent's folder, with the runtime, into one script. */
import { realpath } from "node:fs/promises";
import path from "node:path";
import { type Message, build } from "esbuild";
import { type AgentBundle, BUNDLE_FILENAME } from "../protocol/manifest.js";
import { isEsbuildFailure, toBuildError } from "./build-error.js";
import { explainNodeImport, isOwnFile, ownPackage } from "./own-package.js";
import { readProject } from "./project.js";
import { shownPath } from "./shown-path.js";
import { OWN_SOURCE, renameSources } from "./stack.js";

export interface BuiltAgent {
  bundle: AgentBundle;
  /** The author's files that decide it, as absolute paths. Some may not exist yet. */
  inputs: string[];
}

export async function buildAgent(givenFolder: string): Promise<BuiltAgent> {
  // esbuild reports real paths, and relative ones must start from the same place.
  const folder = await realpath(givenFolder).catch(() => path.resolve(givenFolder));
  const { manifest, entry, inputs: projectInputs } = await readProject(folder);
  const contents = `
    import { registerHandlers } from "dormer/runtime";
    import agent from ${JSON.stringify(path.resolve(folder, entry))};
    registerHandlers(agent);`;

  const { outputFiles, metafile } = await build({
    absWorkingDir: folder,
    stdin: { contents, resolveDir: folder, sourcefile: OWN_SOURCE },
    outfile: BUNDLE_FILENAME,
    bundle: true,
    write: false,
    metafile: true,
    format: "iife",
    platform: "browser",
    conditions: ["worker"],
    // Older than decorators, so that both flavours are compiled away.
    target: "es2023",
    minifyWhitespace: true,
    sourcemap: "external",
    sourcesContent: false,
    logLevel: "silent",
    plugins: [ownPackage],
  }).catch((error: unknown) => {
    if (!isEsbuildFailure(error)) throw error;
    throw toBuildError(
      folder,
      error.errors.map((message) => explain(message, folder, entry)),
    );
  });

  const [map, script] = [".map", ".js"].map(
    (end) => outputFiles.find((file) => file.path.endsWith(end))!.text,
  );
  const inputs = [...projectInputs, ...Object.keys(metafile.inputs)]
    .filter((input) => input !== OWN_SOURCE && !input.split("/").includes("node_modules"))
    .map((input) => path.resolve(folder, input))
    .filter((input) => !isOwnFile(input));
  return {
    bundle: { manifest, code: script!, sourceMap: markOwnSources(map!, folder) },
    inputs,
  };
}

function explain(message: Message, folder: string, entry: string): Message {
  if (message.location?.file !== OWN_SOURCE) {
    return { ...message, text: explainNodeImport(message.text) };
  }
  const text = `${shownPath(folder, entry)} has no default export. Export the agent's class that way.`;
  return {
    ...message,
    text: message.text.includes('"default"') ? text : message.text,
    location: null,
  };
}

/** Hides where Dormer is installed, and lets stack traces leave its frames out. */
function markOwnSources(sourceMap: string, folder: string): string {
  return renameSources(sourceMap, (url) => {
    const source = decodeURIComponent(url);
    return isOwnFile(path.resolve(folder, source)) ? OWN_SOURCE : source;
  });
}
