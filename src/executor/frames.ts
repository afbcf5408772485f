/** The pipe between the server and an executor process: one JSON value to a line. */
import type { Readable } from "node:stream";
import type { FromExecutor } from "../protocol/executor-messages.js";

/** The first line to the executor. Each later one is an array of messages; `[]` is a ping. */
export interface Setup {
  code: string;
  outputLimitBytes: number;
}

/** Says that the executor is between steps, and so not stuck in one. */
export type Pulse = [kind: "pulse", heapUsedFraction: number];

export type ExecutorFrame = (FromExecutor | Pulse)[];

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
