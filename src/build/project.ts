/** Reads an agent's folder: its `package.json`, its optional config file, and where its code starts. */
import { existsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import path from "node:path";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { isRecord } from "../protocol/json.js";
import type { AgentManifest } from "../protocol/manifest.js";
import { BuildError, isEsbuildFailure, toBuildError } from "./build-error.js";
import { toManifest } from "./manifest.js";
import { ownPackage } from "./own-package.js";
import { shownPath } from "./shown-path.js";

const CONFIG_FILES = ["dormer.config.ts", "dormer.config.js", "dormer.config.mjs"];
const ENTRY_FILES = ["src/index.ts", "src/index.js"];

export interface Project {
  manifest: AgentManifest;
  /** Relative to the folder. */
  entry: string;
  /** The files that these come from, or would if they existed. Relative to the folder. */
  inputs: string[];
}

export function requireAgentFolder(folder: string): void {
  const advice = "Name an agent's folder, or make one with: dormer init my-agent";
  if (!existsSync(folder) || !statSync(folder).isDirectory()) {
    throw new BuildError(`${shownPath(folder)} is not a folder. ${advice}`);
  }
  if (![...CONFIG_FILES, "package.json"].some((file) => existsSync(path.join(folder, file)))) {
    throw new BuildError(`${folder} has no dormer.config.ts and no package.json. ${advice}`);
  }
}

export async function readProject(folder: string): Promise<Project> {
  requireAgentFolder(folder);
  const has = (file: string): boolean => existsSync(path.resolve(folder, file));
  const configFile = CONFIG_FILES.find(has);
  const fromPackage = has("package.json") ? await readPackage(folder) : {};
  const { config, inputs } = configFile
    ? await evaluateConfig(folder, configFile)
    : { config: {}, inputs: [] };
  const where = shownPath(folder, configFile ?? "package.json");
  const { manifest, entry = ENTRY_FILES.find(has) } = toManifest(
    { ...fromPackage, ...config },
    where,
  );
  if (entry === undefined || !has(entry)) {
    throw new BuildError(
      `${shownPath(folder, entry ?? ENTRY_FILES[0]!)} does not exist. ` +
        'Put the agent there, or name its file as "entry" in dormer.config.ts.',
    );
  }
  const wellKnown = ["package.json", "tsconfig.json", ...CONFIG_FILES, ...ENTRY_FILES];
  return { manifest, entry, inputs: [...wellKnown, ...inputs] };
}

async function readPackage(folder: string): Promise<{ id?: unknown; version?: unknown }> {
  const text = new TextDecoder().decode(await readFile(path.join(folder, "package.json")));
  try {
    const { name, version } = JSON.parse(text) as Record<string, unknown>;
    return { id: typeof name === "string" ? name.replace(/^@.*\//, "") : name, version };
  } catch (error) {
    const reason = (error as Error).message;
    throw new BuildError(`${shownPath(folder, "package.json")} is not UTF-8 JSON: ${reason}`);
  }
}

async function evaluateConfig(
  folder: string,
  file: string,
): Promise<{ config: Record<string, unknown>; inputs: string[] }> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: folder,
    entryPoints: [file],
    bundle: true,
    write: false,
    metafile: true,
    platform: "node",
    format: "cjs",
    target: "node20",
    logLevel: "silent",
    plugins: [ownPackage],
  }).catch((error: unknown) => {
    throw isEsbuildFailure(error) ? toBuildError(folder, error.errors) : error;
  });

  const module = { exports: {} as { default?: unknown } };
  const filename = path.join(folder, file);
  try {
    const run = compileFunction(outputFiles[0]!.text, ["module", "require"], { filename });
    Reflect.apply(run, undefined, [module, createRequire(filename)]);
  } catch (error) {
    throw new BuildError(`${shownPath(folder, file)} threw ${String(error)}`);
  }
  const config = module.exports.default;
  if (!isRecord(config)) {
    throw new BuildError(`${shownPath(folder, file)} needs: export default defineAgent({ … })`);
  }
  return { config, inputs: Object.keys(metafile.inputs) };
}
