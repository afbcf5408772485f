/** Bundles an agent's folder, with the runtime, into one script, and checks its code. */
import { realpath } from "node:fs/promises";
import path from "node:path";
import type { Message } from "esbuild";
import type { AgentBundle } from "../protocol/manifest.js";
import { CompileError } from "./build-error.js";
import { checkFiles } from "./checks/check-files.js";
import { nodeImportProblem } from "./checks/node-imports.js";
import type { BuildHost } from "./host.js";
import { localHost } from "./local-host.js";
import { preludeOptions } from "./prelude.js";
import { readProject } from "./project.js";
import { shownPath } from "./shown-path.js";
import { OWN_SOURCE } from "./stack.js";

export interface BuiltAgent {
  bundle: AgentBundle;
  /** The author's files that decide it, as absolute paths. Some may not exist yet. */
  inputs: string[];
}

export function buildAgent(folder: string): Promise<BuiltAgent> {
  return buildOn(localHost, folder);
}

export async function buildOn(host: BuildHost, givenFolder: string): Promise<BuiltAgent> {
  // esbuild reports real paths, and relative ones must start from the same place.
  const folder = await realpath(givenFolder).catch(() => path.resolve(givenFolder));
  const [{ manifest, entry, inputs }, prelude] = await Promise.all([
    readProject(folder, host),
    preludeOptions(),
  ]);
  const contents = `
    import { registerHandlers } from "dormer/runtime";
    import agent from ${JSON.stringify(entry)};
    registerHandlers(agent);`;
  const reword = (message: Message): Message =>
    message.location?.file === OWN_SOURCE
      ? { ...message, text: entryProblem(entry, message.text), location: null }
      : { ...message, text: withAdvice(message.text) };

  const compiled = await host
    .compile(folder, { stdin: { contents }, minifyWhitespace: true, ...prelude }, reword)
    .catch((error: unknown) => {
      if (error instanceof CompileError) return error;
      throw error;
    });
  const faults = checkFiles(compiled.inputs, folder, manifest);
  if (compiled instanceof CompileError) {
    throw new CompileError([...compiled.faults, ...faults], compiled.inputs);
  }
  if (faults.length > 0) throw new CompileError(faults, compiled.inputs);

  const { code, sourceMap } = compiled;
  return { bundle: { manifest, code, sourceMap }, inputs: [...inputs, ...compiled.inputs] };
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
  const advice = /^[@\w]/.test(specifier) ? ". Is it installed? Try: npm install" : "";
  return nodeImportProblem(specifier) ?? text + advice;
}
