import type { Readable } from "node:stream";

/** Gives a function that takes text in pieces, and returns how much of a line it is holding. */
export function splitLines(onLine: (line: string) => void): (piece: string) => number {
  let partial = "";
  return (piece) => {
    let start = 0;
    for (let end = piece.indexOf("\n"); end !== -1; end = piece.indexOf("\n", start)) {
      const line = partial + piece.slice(start, end);
      partial = "";
      start = end + 1;
      onLine(line);
    }
    partial += piece.slice(start);
    return partial.length;
  };
}

export function readLines(
  stream: Readable,
  onLine: (line: string) => void,
  maxChars = Infinity,
): void {
  const take = splitLines(onLine);
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    if (take(chunk) > maxChars) stream.destroy(new Error("A line was too long."));
  });
}
