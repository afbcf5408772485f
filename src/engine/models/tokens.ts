/** Guesses token counts, for budgets and compaction. The guesses run high rather than low. */
import { isRecord } from "../../protocol/json.js";

export const BYTES_PER_TOKEN = 3;
const TOKENS_PER_FILE = 1600;
/** The model never reads these. */
const UNSEEN_KEYS = ["providerOptions", "protectedData"];

export function tokensOfText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

/** For a prompt, a list of tools or any part of one. A file costs the same whatever its size. */
export function tokensOf(value: unknown): number {
  if (value === undefined) return 0;
  if (typeof value === "string") return tokensOfText(value);
  if (Array.isArray(value)) return value.reduce<number>((sum, item) => sum + 1 + tokensOf(item), 0);
  if (!isRecord(value)) return tokensOfText(JSON.stringify(value));
  if (isFile(value)) return TOKENS_PER_FILE;
  let tokens = 0;
  for (const [key, member] of Object.entries(value)) {
    if (!UNSEEN_KEYS.includes(key)) tokens += tokensOfText(key) + tokensOf(member);
  }
  return tokens;
}

function isFile(part: Record<string, unknown>): boolean {
  if (part.$type === "uri") return true;
  // A file that is given as text is read as text.
  if (isRecord(part.data) && part.data.type === "text") return false;
  return "data" in part && ["file", "reasoning-file", "binary"].includes(part.type as string);
}
