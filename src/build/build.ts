/** Bundles an agent's folder, with the runtime, into one script. */
import { realpath } from "node:fs/promises";
import { isBuiltin } from "node:module";
import path from "node:path";
import type { BuildOptions } from "esbuild";
import type { AgentBundle } from "../protocol/manifest.js";
import { compile } from "./compile.js";
import { preludeOptions } from "./prelude.js";
import { readProject } from "./project.js";
import { shownPath } from "./shown-path.js";
import { OWN_SOURCE } from "./stack.js";

export interface BuiltAgent {
  bundle: AgentBundle;
  /** The author's files that decide it, as absolute paths. Some may not exist yet. */
  inputs: string[];
}

export async function buildAgent(givenFolder: string): Promise<BuiltAgent> {
  // esbuild reports real paths, and relative ones must start from the same place.
  const folder = await realpath(givenFolder).catch(() => path.resolve(givenFolder));
  const project = await readProject(folder);
  const contents = `
    import { registerHandlers } from "dormer/runtime";
    import agent from ${JSON.stringify(project.entry)};
    registerHandlers(agent);`;

  const options: BuildOptions = {
    stdin: { contents, resolveDir: folder, sourcefile: OWN_SOURCE },
    format: "iife",
    platform: "browser",
    conditions: ["worker"],
    // Older than decorators, so that both flavours are compiled away.
    target: "es2023",
    minifyWhitespace: true,
    ...(await preludeOptions()),
  };
  const { code, sourceMap, inputs } = await compile(folder, options, (message) =>
    message.location?.file === OWN_SOURCE
      ? { ...message, text: entryProblem(project.entry, message.text), location: null }
      : { ...message, text: withAdvice(message.text) },
  );
  return {
    bundle: { manifest: project.manifest, code, sourceMap },
    inputs: [...project.inputs, ...inputs],
  };
}

function entryProblem(entry: string, text: string): string {
  return text.includes('"default"')
    ? `${shownPath(entry)} has no default export. Export the agent's class that way.`
    : `${shownPath(entry)}: ${text}`;
}

/** esbuild's own advice is about its options, which an agent's author cannot set. */
function withAdvice(text: string): string {
  if (text.startsWith("Top-level await")) {
    return "An agent cannot await at the top level. Do that in onInit or an @OnStart method.";
  }
  const specifier = /^Could not resolve "(.+)"$/.exec(text)?.[1];
  if (specifier === undefined) return text;
  if (isBuiltin(specifier)) {
    return `"${specifier}" is part of Node, and agents run with Web APIs only (fetch, crypto, URL…).`;
  }
  return /^[@\w]/.test(specifier) ? `${text}. Is it installed? Try: npm install` : text;
}
