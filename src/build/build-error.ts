import type { ZodType } from "zod";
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

export interface Fault {
  text: string;
  /** `file` is absolute. `line` counts from 1, and `offset` counts characters from 0. */
  place?: { file: string; line: number; offset: number; lineText: string };
}

/** Faults in an agent's code, in the order of their files and lines. */
export class CompileError extends BuildError {
  constructor(
    readonly faults: Fault[],
    /** The author's files that were reached. */
    readonly inputs: string[],
  ) {
    super(faults.toSorted(byPlace).map(describe).join("\n"));
  }
}

/** `where` names the value's file in the error. */
export function requireValid<Value>(schema: ZodType<Value>, value: unknown, where: string): Value {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const lines = error.issues.map((issue) =>
    [`${where}:`, issue.path.join("."), issue.message].filter(Boolean).join(" "),
  );
  throw new BuildError(lines.join("\n"));
}

function byPlace({ place: a }: Fault, { place: b }: Fault): number {
  if (!a || !b) return Number(!b) - Number(!a);
  return a.file.localeCompare(b.file) || a.line - b.line || a.offset - b.offset;
}

function describe({ text, place }: Fault): string {
  if (!place) return text;
  const { file, line, offset, lineText } = place;
  // A line of minified code can be megabytes long.
  const start = Math.max(0, offset - EXCERPT_CHARS / 2);
  const excerpt = lineText.slice(start, start + EXCERPT_CHARS).trim();
  return `${shownPath(file)}:${line}:${offset + 1}: ${text}\n    ${excerpt}`.trimEnd();
}
