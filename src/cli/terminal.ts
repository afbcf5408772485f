/** All of the CLI's output passes here, so that nobody's text can command the terminal. */
import { styleText } from "node:util";

export type Style = "bold" | "dim" | "red" | "yellow" | "green" | "cyan";

/** Control characters other than newline and tab, and those that reorder the text around them. */
const UNSAFE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells unsafe characters as JSON does, so JSON keeps its meaning. Carriage returns are dropped. */
export function printable(text: string): string {
  return text
    .replaceAll("\r", "")
    .replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function styled(stream: NodeJS.WriteStream, text: string, style?: Style): string {
  const safe = printable(text);
  return style && stream.isTTY && stream.hasColors() ? styleText(style, safe) : safe;
}

export function printLine(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  stream.write(`${styled(stream, text, style)}\n`);
}
