import type { LogLevel } from "../protocol/executor-messages.js";
import { type Style, styled } from "./terminal.js";

export const PROBLEM_STYLES: Partial<Record<LogLevel, Style>> = { warn: "yellow", error: "red" };

interface Entry {
  level: LogLevel;
  text: string;
  agentId?: string;
  sessionId?: string;
}

/** Every line is labelled, so that an agent's text cannot pass for another's, or for Dormer's. */
export function printEntry(stream: NodeJS.WriteStream, entry: Entry, lead = ""): void {
  const { level, text, agentId = "dormer", sessionId } = entry;
  const source = sessionId ? `${agentId} ${sessionId}` : agentId;
  const label = styled(stream, `${lead}[${source}]`, "dim");
  const lines = text.split("\n").map((line) => styled(stream, line, PROBLEM_STYLES[level]));
  stream.write(lines.map((line) => `${label} ${line}\n`).join(""));
}
