import path from "node:path";
import type { BuildFailure, Message } from "esbuild";

/** An agent's folder could not be built. Each line of the message names a file. */
export class BuildError extends Error {
  override readonly name = "BuildError";
}

export function isEsbuildFailure(error: unknown): error is BuildFailure {
  return error instanceof Error && Array.isArray((error as BuildFailure).errors);
}

export function toBuildError(folder: string, messages: Message[]): BuildError {
  return new BuildError(messages.map((message) => describe(folder, message)).join("\n"));
}

/** The path as the author would type it from where they are. */
export function shownPath(folder: string, file: string): string {
  const absolute = path.resolve(folder, file);
  const relative = path.relative(process.cwd(), absolute) || ".";
  return relative.startsWith("..") ? absolute : relative;
}

function describe(folder: string, { text, location }: Message): string {
  if (!location) return text;
  const { file, line, column, lineText } = location;
  const where = `${shownPath(folder, file)}:${line}:${column + 1}`;
  return `${where}: ${text}\n    ${lineText.trim().slice(0, 160)}`;
}
