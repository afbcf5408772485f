/** Reads an agent's folder: its `package.json`, its optional config file, and where its code starts. */
import { existsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { isRecord } from "../protocol/json.js";
import type { AgentManifest } from "../protocol/manifest.js";
import { AGENT_FILES, CONFIG_FILES, ENTRY_FILES, FOLDER_MARKS } from "./agent-files.js";
import { BuildError } from "./build-error.js";
import type { BuildHost } from "./host.js";
import { localHost } from "./local-host.js";
import { toManifest } from "./manifest.js";
import { shownPath } from "./shown-path.js";

/** Its paths are absolute. */
export interface Project {
  manifest: AgentManifest;
  entry: string;
  /** The files that these come from, or would if they existed. */
  inputs: string[];
}

export function requireAgentFolder(folder: string): void {
  const advice = "Name an agent's folder, or make one with: dormer init my-agent";
  if (!existsSync(folder) || !statSync(folder).isDirectory()) {
    throw new BuildError(`${shownPath(folder)} is not a folder. ${advice}`);
  }
  if (!FOLDER_MARKS.some((file) => existsSync(path.join(folder, file)))) {
    throw new BuildError(`${folder} has no dormer.config.ts and no package.json. ${advice}`);
  }
}

export async function readProject(folder: string, host: BuildHost = localHost): Promise<Project> {
  requireAgentFolder(folder);
  const has = (file: string): boolean => existsSync(path.resolve(folder, file));
  const configFile = CONFIG_FILES.find(has);
  const fromPackage = has("package.json") ? await readPackage(folder) : {};
  const { config, inputs } = configFile
    ? await host.runConfig(folder, configFile)
    : { config: {}, inputs: [] };
  const where = shownPath(folder, configFile ?? "package.json");
  if (!isRecord(config)) throw new BuildError(`${where} needs: export default defineAgent({ … })`);
  const declared = toManifest({ ...fromPackage, ...config }, where, folder);
  const { manifest, entry = ENTRY_FILES.find(has) } = declared;
  if (entry === undefined || !has(entry)) {
    throw new BuildError(
      `${shownPath(folder, entry ?? ENTRY_FILES[0]!)} does not exist. ` +
        'Put the agent there, or name its file as "entry" in dormer.config.ts.',
    );
  }
  const inFolder = (file: string): string => path.resolve(folder, file);
  const wellKnown = ["package.json", "tsconfig.json", ...AGENT_FILES].map(inFolder);
  return {
    manifest,
    entry: inFolder(entry),
    inputs: [...wellKnown, ...inputs, ...declared.inputs],
  };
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
