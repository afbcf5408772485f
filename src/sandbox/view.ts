/** What a command can see of the machine's own files. */
import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { WORKSPACE_PATH } from "../protocol/sandbox.js";

/** Programs, their libraries, and the few settings without which they do not work. */
const SYSTEM_PATHS = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"],
  ...["/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts"],
];
/** Container images often keep an application here, with its `.env`. */
const SOURCES = "/usr/src";
/** A command has its own of each of these. */
const RESERVED = [WORKSPACE_PATH, "/proc", "/dev", "/tmp"];

export interface View {
  /** What the operator adds. Each is seen at its own path. */
  readOnly: string[];
  /** The folder with every conversation's data. */
  data: string;
}

/** Throws if one of the folders cannot be offered. */
export function createView(given: string[], data: string): View {
  const readOnly = given.map((folder) => path.resolve(folder));
  for (const folder of readOnly) {
    const problem = problemWith(folder, data);
    if (problem) throw new Error(`Sandboxes cannot be given ${folder}: ${problem}.`);
  }
  return { readOnly, data };
}

/** Bubblewrap's arguments. Each folder is followed by covers for what it must not show. */
export function mountsFor({ readOnly, data }: View): string[] {
  const hidden = [data, homedir(), SOURCES].filter(existsSync).map((name) => realpathSync(name));
  const system = SYSTEM_PATHS.filter(existsSync);
  const links = system.filter((name) => lstatSync(name).isSymbolicLink());
  const folders = [...system.filter((name) => !links.includes(name)), ...readOnly.toSorted()];

  const covers: string[] = [];
  const mounts = folders.flatMap((folder) => {
    const real = realpathSync(folder);
    const held = hidden.filter((other) => holdsBelow(real, other));
    const outermost = held.filter((other) => !held.some((outer) => holdsBelow(outer, other)));
    const places = outermost.map((other) => path.join(folder, path.relative(real, other)));
    covers.push(...places);
    return [...bindReadOnly(real, folder), ...places.flatMap((place) => ["--tmpfs", place])];
  });
  return [
    ...links.flatMap((link) => ["--symlink", readlinkSync(link), link]),
    ...mounts,
    ...covers.flatMap((place) => ["--remount-ro", place]),
  ];
}

/** Left to itself, bubblewrap makes the folders above so that only their owner can enter them. */
export function bindReadOnly(source: string, place: string): string[] {
  const above = [...place.matchAll(/(?<=.)\//g)].map(({ index }) => place.slice(0, index));
  return [...above.flatMap((folder) => ["--dir", folder]), "--ro-bind", source, place];
}

function problemWith(folder: string, data: string): string | undefined {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return "there is no such folder";
  const reserved = RESERVED.find((own) => holds(folder, own));
  if (reserved) return `a command has its own ${reserved}. Name only the folder that it needs`;
  if (holds(WORKSPACE_PATH, folder)) return `a command's workspace is there. Move it elsewhere`;
  if (existsSync(data) && holds(realpathSync(data), realpathSync(folder))) {
    return "it is part of the data folder. Move it elsewhere";
  }
  return undefined;
}

function holds(folder: string, other: string): boolean {
  return path.relative(folder, other).split(path.sep)[0] !== "..";
}

function holdsBelow(folder: string, other: string): boolean {
  return folder !== other && holds(folder, other);
}
