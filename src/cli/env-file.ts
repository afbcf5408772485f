/** `.env` files, which give the server its model providers' keys. Agents' code never sees them. */
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { parseEnv } from "node:util";
import type { Environment } from "../protocol/providers.js";

/**
 * For `startServer`'s `env`. Real variables win, and then the earlier folder. The files are read at
 * each call, so a key can be added without a restart.
 */
export function environmentWithFiles(folders: string[]): () => Environment {
  const files = [...new Set(folders.map((folder) => path.resolve(folder, ".env")))].reverse();
  return () => Object.assign({}, ...files.map(readVariables), process.env) as Environment;
}

function readVariables(file: string): Environment {
  // Python's tools often make a folder of this name.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return {};
  const lines = new TextDecoder().decode(readFileSync(file)).split(/\r\n?|\n/);
  // Node's parser joins a line to the next one if it has stray spaces: each version in its own way.
  return parseEnv(lines.map((line) => `${line.trim()}\n`).join(""));
}
