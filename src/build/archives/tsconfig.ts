/** Reads an archive's tsconfig.json, following `extends` only as far as the archive goes. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { BuildError } from "../build-error.js";
import { isFileInside } from "../host.js";

const STRING = String.raw`("(?:[^"\\]|\\.)*")`;
const COMMENT = new RegExp(String.raw`${STRING}|//.*|/\*[^]*?\*/`, "g");
const TRAILING_COMMA = new RegExp(String.raw`${STRING}|,(?=\s*[\]}])`, "g");

/** Its folders are absolute. */
export interface Tsconfig {
  /** Less those that name paths. */
  compilerOptions: Record<string, unknown>;
  baseUrl?: string;
  paths?: { patterns: Record<string, string[]>; folder: string };
}

interface TsconfigFile {
  extends?: string | string[];
  compilerOptions?: { baseUrl?: string; paths?: Record<string, string[]> };
}

export function readTsconfig(root: string): Tsconfig {
  const merged: Tsconfig = { compilerOptions: {} };
  const seen = new Set<string>();

  const apply = (file: string | undefined): void => {
    if (file === undefined || seen.has(file)) return;
    seen.add(file);
    const folder = path.dirname(file);
    const { extends: bases = [], compilerOptions = {} } = parse(file);
    for (const base of [bases].flat()) apply(findBase(root, file, base));
    const { baseUrl, paths, ...options } = compilerOptions;
    Object.assign(merged.compilerOptions, options);
    if (baseUrl !== undefined) merged.baseUrl = path.resolve(folder, baseUrl);
    if (paths) merged.paths = { patterns: paths, folder };
  };

  apply([path.join(root, "tsconfig.json")].find((file) => isFileInside(root, file)));
  return merged;
}

/** A package that is not installed is passed over, as it is in a folder's build. */
function findBase(root: string, file: string, base: string): string | undefined {
  const isPath = /^[./]/.test(base);
  const start = path.resolve(isPath ? path.dirname(file) : path.join(root, "node_modules"), base);
  const candidates = [start, `${start}.json`, path.join(start, "tsconfig.json")];
  const found = candidates.find((candidate) => isFileInside(root, candidate));
  if (found || !isPath) return found;
  throw new BuildError(`${file} extends ${JSON.stringify(base)}, which is not in the archive.`);
}

function parse(file: string): TsconfigFile {
  const text = new TextDecoder().decode(readFileSync(file));
  try {
    return JSON.parse(text.replace(COMMENT, "$1").replace(TRAILING_COMMA, "$1")) as TsconfigFile;
  } catch (error) {
    throw new BuildError(`${file} is not JSON: ${(error as Error).message}`);
  }
}
