/** Where this Dormer is installed, and what to type to run it. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { shownPath } from "../build/shown-path.js";
import { isOlder } from "../system/versions.js";

interface PackageManifest {
  version: string;
  description: string;
  engines: { node: string };
  files: string[];
  devDependencies: Record<string, string>;
  allowScripts: Record<string, boolean>;
}

export const OWN_FOLDER = fileURLToPath(new URL("../..", import.meta.url));
const MAIN = path.join(OWN_FOLDER, "dist/cli/main.js");

export const ownManifest = JSON.parse(
  readFileSync(path.join(OWN_FOLDER, "package.json"), "utf8"),
) as PackageManifest;

/** npm only warns of `engines`, and an older Node would fail later with no word of why. */
export function requireNode(): void {
  const oldest = ownManifest.engines.node.replace(">=", "");
  if (!isOlder(process.versions.node, oldest)) return;
  throw new Error(`Node ${process.versions.node} is too old. Install Node ${oldest} or later.`);
}

/** A line that runs this Dormer when pasted into a shell in the current folder. */
export function commandLine(...args: string[]): string {
  return shellLine(...launcher(), ...args);
}

export function shellLine(...words: string[]): string {
  const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quote(word))).join(" ");
}

/** `npx` is offered only where it finds this copy: elsewhere it would ask the registry for one. */
function launcher(): string[] {
  // npm adds node_modules/.bin to the PATH of its scripts, but the user's shell does not have it.
  const onPath = (process.env.PATH ?? "")
    .split(path.delimiter)
    .filter((folder) => path.basename(folder) !== ".bin")
    .map((folder) => path.join(folder, "dormer"));
  if (firstIsThisCopy(onPath)) return ["dormer"];

  const moduleFolders = createRequire(path.resolve("package.json")).resolve.paths("dormer") ?? [];
  const installed = moduleFolders
    .filter((folder) => process.cwd().startsWith(path.dirname(folder)))
    .map((folder) => path.join(folder, "dormer/dist/cli/main.js"));
  return firstIsThisCopy(installed) ? ["npx", "dormer"] : ["node", shownPath(MAIN)];
}

function firstIsThisCopy(candidates: string[]): boolean {
  const first = candidates.find((file) => existsSync(file));
  return first !== undefined && realpathSync(first) === MAIN;
}
