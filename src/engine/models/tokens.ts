/** Guesses token counts, for budgets and compaction. The guesses run high rather than low. */
import { isRecord } from "../../protocol/json.js";

const BYTES_PER_TOKEN = 3;
const TOKENS_PER_FILE = 1600;

export function tokensOfText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

/** For a prompt, a list of tools or any part of one. A file costs the same whatever its size. */
export function tokensOf(value: unknown): number {
  if (typeof value === "string") return tokensOfText(value);
  if (typeof value !== "object" || value === null) return value === undefined ? 0 : 1;
  if (isRecord(value) && "data" in value && ("mediaType" in value || "mimeType" in value))
    return TOKENS_PER_FILE;
  if (isRecord(value) && value.$type === "uri") return TOKENS_PER_FILE;
  let tokens = 0;
  for (const [key, member] of Object.entries(value)) {
    if (key !== "providerOptions" && key !== "protectedData") tokens += 1 + tokensOf(member);
  }
  return tokens;
}
