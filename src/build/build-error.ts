import type { BuildFailure, Message } from "esbuild";
import { shownPath } from "./shown-path.js";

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

function describe(folder: string, { text, location }: Message): string {
  if (!location) return text;
  const { file, line, column, lineText } = location;
  const where = `${shownPath(folder, file)}:${line}:${column + 1}`;
  return `${where}: ${text}\n    ${lineText.trim().slice(0, 160)}`;
}
