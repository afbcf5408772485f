/** The executor process: joins an `Executor` to the pipes that the server opened. */
import { getHeapStatistics } from "node:v8";
import { systemClock } from "../protocol/clock.js";
import { readLines } from "../system/lines.js";
import { compileBundle } from "./bundle.js";
import { Executor } from "./executor.js";
import { type Pulse, type Setup, decodeMessages } from "./frames.js";
import { keepBuiltInsInStep } from "./in-step.js";

const FLUSH_CHARS = 64 * 1024;
/** How long outputs may wait for a run of steps to end. The server can start on them meanwhile. */
const FLUSH_MS = 0.2;
const PULSE_MS = 100;

let outbox = "";
let heldSince = 0;
let pulsedAt = 0;

function write(message: string): void {
  if (outbox === "") heldSince = performance.now();
  outbox += outbox === "" ? `[${message}` : `,${message}`;
  if (outbox.length > FLUSH_CHARS) flush();
}

function flush(): void {
  process.stdout.write(`${outbox}]\n`);
  outbox = "";
}

function pulse(): void {
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  write(JSON.stringify(["pulse", used / limit] satisfies Pulse));
  pulsedAt = performance.now();
}

function onPause(idle: boolean): void {
  const now = performance.now();
  const pulseIsDue = now - pulsedAt > PULSE_MS;
  if (pulseIsDue) pulse();
  if (outbox !== "" && (idle || pulseIsDue || now - heldSince > FLUSH_MS)) flush();
}

function createExecutor({ code, outputLimitBytes }: Setup): Executor {
  // Compiled on first use, so that a syntax error is reported as that instance's failure.
  let evaluate: ReturnType<typeof compileBundle> | undefined;
  return new Executor({
    clock: systemClock,
    outputLimitBytes,
    evaluate: (instance) => (evaluate ??= compileBundle(code))(instance),
    write,
    onPause,
  });
}

keepBuiltInsInStep();

let executor: Executor | undefined;
readLines(process.stdin, (line) => {
  if (!executor) {
    executor = createExecutor(JSON.parse(line) as Setup);
    pulse();
    flush();
    return;
  }
  const messages = decodeMessages(line);
  if (messages.length === 0) pulse();
  executor.receive(messages);
});

function blame(error: unknown): void {
  // With no step running, nothing says whose it is, and a guess could fail an innocent turn.
  executor?.current?.fail(error);
}
process.on("uncaughtException", blame);
process.on("unhandledRejection", blame);
process.stdin.on("close", () => process.exit(0));
process.stdout.on("error", () => process.exit(0));
