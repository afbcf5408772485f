/** The server's end of an executor process: starts it, batches messages, and kills it if it hangs. */
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { type ErrorInfo, namedError } from "../protocol/errors.js";
import type {
  ExecutorLink,
  ExecutorListener,
  StartExecutor,
  ToExecutor,
} from "../protocol/executor-messages.js";
import type { AgentBundle, AgentLimits } from "../protocol/manifest.js";
import { tryLaunch } from "../system/launch.js";
import { readLines } from "../system/lines.js";
import { executorCommand } from "./confinement.js";
import { type ExecutorFrame, type Setup, encodeMessages } from "./frames.js";

const CHECKS_PER_LIMIT = 5;
const START_ALLOWANCE_MS = 10_000;
const PRESSURE_FRACTION = 0.6;
const KEPT_STDERR_CHARS = 8192;

export const startExecutorProcess: StartExecutor = (bundle, listener) =>
  new ExecutorProcess(bundle, listener);

function launch(memoryMb: number): ChildProcessWithoutNullStreams {
  const child = tryLaunch(executorCommand(memoryMb));
  if (child) return child as ChildProcessWithoutNullStreams;
  const message = "The server could not start the agent's process. Check its resource limits.";
  throw namedError("ExecutorCrashError", message);
}

class ExecutorProcess implements ExecutorLink {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #limits: AgentLimits;
  readonly #watchdog: NodeJS.Timeout;
  #outbox: ToExecutor[] = [];
  #stderr = "";
  /** Counted in checks, not read off a clock, so that a stall of the server kills nobody. */
  #silentMs = -START_ALLOWANCE_MS;
  #over = false;

  constructor(
    { code, manifest }: AgentBundle,
    private readonly listener: ExecutorListener,
  ) {
    const limits = (this.#limits = manifest.limits);
    const child = (this.#child = launch(limits.memoryMb));

    const setup: Setup = { code, outputLimitBytes: limits.outputBytes };
    child.stdin.write(`${JSON.stringify(setup)}\n`);
    readLines(child.stdout, (line) => this.#read(line), 2 * limits.outputBytes + 2 ** 20);
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(0, KEPT_STDERR_CHARS);
    });
    // A broken pipe means that the process has gone, which `close` reports with its cause.
    child.stdin.on("error", () => {});
    child.stdout.on("error", (error) => this.#die(crashed(error.message)));
    child.on("error", (error) => this.#die(crashed(error.message)));
    child.on("close", (status, signal) => this.#die(this.#causeOfExit(signal ?? `${status}`)));

    const checkMs = limits.blockingMs / CHECKS_PER_LIMIT;
    this.#watchdog = setInterval(() => this.#check(checkMs), checkMs);
  }

  send(message: ToExecutor): void {
    if (this.#outbox.push(message) === 1) setImmediate(() => this.flush());
  }

  flush(): void {
    if (this.#outbox.length > 0) this.#writeOutbox();
  }

  stop(): void {
    this.#over = true;
    clearInterval(this.#watchdog);
    this.#child.kill("SIGKILL");
  }

  /** Even an empty list gets an answer, so the watchdog uses it as a ping. */
  #writeOutbox(): void {
    const messages = this.#outbox;
    this.#outbox = [];
    if (!this.#over) this.#child.stdin.write(`${encodeMessages(messages)}\n`);
  }

  #read(line: string): void {
    try {
      for (const message of JSON.parse(line) as ExecutorFrame) {
        if (this.#over) return;
        if (typeof message[1] !== "number") throw new TypeError("That is not a message.");
        if (message[0] !== "pulse") {
          this.listener.onMessage(message);
          continue;
        }
        this.#silentMs = 0;
        if (message[1] > PRESSURE_FRACTION) this.listener.onMemoryPressure();
      }
    } catch (error) {
      this.#die(crashed(`it sent something unreadable: ${String(error)}`));
    }
  }

  #check(elapsedMs: number): void {
    this.#silentMs += elapsedMs;
    const { blockingMs } = this.#limits;
    if (this.#silentMs <= blockingMs) return this.#writeOutbox();
    this.#die({
      name: "BlockingLimitError",
      message:
        `The agent's code ran for more than ${blockingMs} ms without waiting for anything. ` +
        "Look for a loop that does not end, or raise limits.blockingMs.",
    });
  }

  #causeOfExit(how: string): ErrorInfo {
    if (!/out of memory|allocation fail|invalid size error|bad_alloc/i.test(this.#stderr)) {
      return { ...crashed(`exit ${how}`), stack: this.#stderr || undefined };
    }
    return {
      name: "MemoryLimitError",
      message:
        `The agent's code used more than ${this.#limits.memoryMb} MB of memory. ` +
        "Look for something that grows without end, or raise limits.memoryMb.",
    };
  }

  #die(cause: ErrorInfo): void {
    if (this.#over) return;
    this.stop();
    this.listener.onDeath(cause);
  }
}

function crashed(detail: string): ErrorInfo {
  return { name: "ExecutorCrashError", message: `The agent's process ended (${detail}).` };
}
