import type { Message } from "esbuild";
import { shownPath } from "./shown-path.js";

const EXCERPT_CHARS = 160;

/** An agent's folder could not be built. Each line of the message names a file. */
export class BuildError extends Error {
  override readonly name = "BuildError";
}

/** The bundle was built, but threw when the server evaluated it. */
export class AgentLoadError extends BuildError {
  constructor(
    readonly agentId: string,
    detail: string,
  ) {
    super(`Agent "${agentId}" did not load. ${detail}`);
  }
}

export function toBuildError(folder: string, messages: Message[]): BuildError {
  return new BuildError(messages.map((message) => describe(folder, message)).join("\n"));
}

function describe(folder: string, { text, location }: Message): string {
  if (!location) return text;
  const { file, line, column, lineText } = location;
  // esbuild counts bytes, and editors count characters.
  const offset = Buffer.from(lineText).toString("utf8", 0, column).length;
  // A line of minified code can be megabytes long.
  const start = Math.max(0, offset - EXCERPT_CHARS / 2);
  const excerpt = lineText.slice(start, start + EXCERPT_CHARS).trim();
  return `${shownPath(folder, file)}:${line}:${offset + 1}: ${text}\n    ${excerpt}`.trimEnd();
}
