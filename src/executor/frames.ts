/** The pipe between the server and an executor process: one JSON value to a line. */
import type { FromExecutor } from "../protocol/executor-messages.js";

/** The first line to the executor. Each later one is an array of messages; `[]` is a ping. */
export interface Setup {
  code: string;
  outputLimitBytes: number;
}

/** Says that the executor is between steps, and so not stuck in one. */
export type Pulse = [kind: "pulse", heapUsedFraction: number];

export type ExecutorFrame = (FromExecutor | Pulse)[];
