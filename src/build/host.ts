/** What differs between building the author's own folder and building an uploaded archive. */
import { statSync } from "node:fs";
import path from "node:path";
import type { compile } from "./compile.js";

/** esbuild puts it, and a colon, before the name of each file from an archive. */
export const ARCHIVE_NAMESPACE = "archive";

export interface BuildHost {
  compile: typeof compile;
  /** Gives the config file's default export, and the files that went into it. */
  runConfig(folder: string, file: string): Promise<{ config: unknown; inputs: string[] }>;
}

/** Both are absolute and normalised. */
export function isInside(folder: string, file: string): boolean {
  return file === folder || file.startsWith(folder + path.sep);
}

export function isFileInside(folder: string, file: string): boolean {
  try {
    return isInside(folder, file) && statSync(file).isFile();
  } catch {
    return false;
  }
}
