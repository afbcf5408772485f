/** Turns what the engine reports into log lines: at the author's own lines, and without secrets. */
import { mapStack } from "../build/stack.js";
import type { Deployment } from "../engine/agents/deployments.js";
import type { Engine } from "../engine/engine.js";
import type { LogEntry } from "../engine/services.js";
import type { LogLine } from "./options.js";

export function toLogLine(engine: Engine, { bundle, text, ...line }: LogEntry): LogLine {
  if (!bundle) return { ...line, text };
  const { manifest } = bundle;
  // A session's branches share its config.
  const [branch] = engine.branches.all(line.sessionId ?? "");
  const { secrets } =
    branch?.configFor({ manifest } as Deployment) ?? engine.services.config.resolve(manifest);
  return { ...line, agentId: manifest.id, text: mapStack(masked(text, secrets), bundle) };
}

/** Longest first, since one secret may be part of another. */
function masked(text: string, secrets: Record<string, string>): string {
  return Object.entries(secrets)
    .filter(([, value]) => value !== "")
    .flatMap(([key, value]) => spellings(value).map((spelling) => ({ key, spelling })))
    .sort((a, b) => b.spelling.length - a.spelling.length)
    .reduce((rest, { key, spelling }) => rest.replaceAll(spelling, () => `[secret ${key}]`), text);
}

/** As it is, inside JSON, and inside a URL's path or query. */
function spellings(value: string): string[] {
  const inQuery = new URLSearchParams({ "": value }).toString().slice("=".length);
  const inPath = encodeURIComponent(Buffer.from(value).toString());
  return [...new Set([value, JSON.stringify(value).slice(1, -1), inPath, inQuery])];
}

export function logToConsole({ level, text, agentId = "dormer" }: LogLine): void {
  console[level]("[%s] %s", agentId, text);
}
