import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { printable } from "../terminal.js";

/** From a pipe, less its last line ending; or from a prompt. Neither is kept in a shell's history. */
export async function readValue(key: string, isHidden: boolean): Promise<string> {
  const { stdin, stderr } = process;
  if (!stdin.isTTY) return (await text(stdin)).replace(/\r?\n$/, "");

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
