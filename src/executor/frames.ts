/** The pipe between the server and an executor process: lines of JSON. */
import type { FromExecutor, ToExecutor } from "../protocol/executor-messages.js";

/** The first line to the executor. Each later one is an array of messages; `[]` is a ping. */
export interface Setup {
  code: string;
  outputLimitBytes: number;
}

/** Says that the executor is between steps, and so not stuck in one. */
export type Pulse = [kind: "pulse", heapUsedFraction: number];

export type ExecutorFrame = (FromExecutor | Pulse)[];

/** JSON never holds a raw one. */
const SEPARATOR = "\t";

/** States follow the messages as they are. As strings inside them, they would be escaped throughout. */
export function encodeMessages(messages: ToExecutor[]): string {
  let states = "";
  const bare = messages.map((message): ToExecutor => {
    if (message[0] !== "open" || !message[2].state) return message;
    const [kind, instance, data] = message;
    states += SEPARATOR + data.state!.json;
    return [kind, instance, { ...data, state: { ...data.state!, json: "" } }];
  });
  return JSON.stringify(bare) + states;
}

export function decodeMessages(line: string): ToExecutor[] {
  const [list, ...states] = line.split(SEPARATOR);
  const messages = JSON.parse(list!) as ToExecutor[];
  for (const message of messages) {
    if (message[0] === "open" && message[2].state) message[2].state.json = states.shift()!;
  }
  return messages;
}
