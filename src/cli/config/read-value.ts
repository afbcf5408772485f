import { isUtf8 } from "node:buffer";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { printable } from "../terminal.js";

/** From a pipe, less its last line ending; or from a prompt. Neither is kept in a shell's history. */
export async function readValue(key: string, isHidden: boolean): Promise<string> {
  const { stdin, stderr } = process;
  if (!stdin.isTTY) return readPiped();

  // With no output, a terminal's line editor shows nothing of what is typed.
  const output = isHidden ? undefined : stderr;
  const prompt = `${printable(key)}${isHidden ? " (hidden)" : ""}: `;
  const lines = createInterface({ input: stdin, output, prompt, terminal: true });
  if (isHidden) stderr.write(prompt);
  else lines.prompt();
  const line = await new Promise<string>((resolve) => {
    lines.once("line", resolve).once("close", () => resolve(""));
  });
  lines.close();
  if (isHidden) stderr.write("\n");
  return line;
}

async function readPiped(): Promise<string> {
  const bytes = await buffer(process.stdin);
  // A secret cannot be read back, so nobody would see that it was mangled.
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new Error("Standard input is not UTF-8 text, so nothing has changed. Save it as UTF-8.");
  }
  return new TextDecoder().decode(bytes).replace(/\r?\n$/, "");
}
