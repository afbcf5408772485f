import type { Readable } from "node:stream";

export function readLines(
  stream: Readable,
  onLine: (line: string) => void,
  maxChars = Infinity,
): void {
  let partial = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end !== -1; end = chunk.indexOf("\n", start)) {
      const line = partial + chunk.slice(start, end);
      partial = "";
      start = end + 1;
      onLine(line);
    }
    partial += chunk.slice(start);
    if (partial.length > maxChars) stream.destroy(new Error("A line was too long."));
  });
}
