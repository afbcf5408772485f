/**
 * What the agent that a file belongs to declares. Rules cannot wait, so a child process reads the
 * config, and does so again only when one of its files has changed.
 */
import { spawnSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import path from "node:path";
import { AGENT_FILES, FOLDER_MARKS } from "../build/agent-files.js";
import type { Declarations } from "../build/checks/check.js";
import { packagePath } from "../system/launch.js";

const READER = packagePath("dist/eslint/read-config.js");
const TIMEOUT_MS = 10_000;

/** A failed read does not say which files would mend it, so it is tried again after this long. */
const RETRY_MS = 5000;

export type Reading = { declarations: Declarations; inputs: string[] } | { problem: string };

export class ConfigError extends Error {}

const cache = new Map<string, { reading: Reading; stamp: string; readAt: number }>();

/** Nothing, if the nearest package is not an agent. */
export function declarationsFor(file: string): Declarations | undefined {
  const hasAny = (folder: string, names: string[]): boolean =>
    names.some((name) => existsSync(path.join(folder, name)));
  const folder = foldersAbove(file).find((candidate) => hasAny(candidate, FOLDER_MARKS));
  if (folder === undefined || !hasAny(folder, AGENT_FILES)) return undefined;

  const reading = currentReading(folder);
  if ("declarations" in reading) return reading.declarations;
  throw new ConfigError(`The agent's config cannot be read. ${reading.problem}`);
}

/** The nearest first. */
export function foldersAbove(file: string): string[] {
  const folder = path.dirname(file);
  return folder === file ? [] : [folder, ...foldersAbove(folder)];
}

function currentReading(folder: string): Reading {
  const cached = cache.get(folder);
  if (cached && cached.stamp === stampOf(folder, cached.reading)) {
    if ("inputs" in cached.reading || Date.now() < cached.readAt + RETRY_MS) return cached.reading;
  }
  const reading = read(folder);
  cache.set(folder, { reading, stamp: stampOf(folder, reading), readAt: Date.now() });
  return reading;
}

function read(folder: string): Reading {
  // The answer has a pipe of its own, because a config may print.
  const { output } = spawnSync(process.execPath, [READER], {
    cwd: folder,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
    encoding: "utf8",
    timeout: TIMEOUT_MS,
  });
  const answer = output[3];
  return answer ? (JSON.parse(answer) as Reading) : { problem: "It exited, or did not finish." };
}

function stampOf(folder: string, reading: Reading): string {
  const files = [...FOLDER_MARKS, ...("inputs" in reading ? reading.inputs : [])];
  return files
    .map((file) => statSync(path.resolve(folder, file), { throwIfNoEntry: false }))
    .map((stats) => `${stats?.size} ${stats?.ctimeMs}`)
    .join();
}
