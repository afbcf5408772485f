/** Runs one command to its end: gathers its output, and kills it at a limit or when it is aborted. */
import { statfsSync } from "node:fs";
import { performance } from "node:perf_hooks";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type ExceededLimit,
  type CommandResult,
  OUTPUT_STREAMS,
  type OutputStream,
  type SandboxJob,
  type SandboxLimits,
} from "../protocol/sandbox.js";
import { Pacer } from "./pacer.js";
import { measureMemory, measureUnlinked } from "./processes.js";
import { KILLED, type Runner } from "./runner.js";
import { walk } from "./walk.js";

const CHECK_EVERY_MS = 100;
/** After a slow check the next waits this many times as long, to leave the server its thread. */
const REST_PER_CHECK = 9;

export type Supervised = Pick<SandboxJob, "command" | "limits" | "signal" | "onOutput">;

export async function supervise(
  runner: Runner,
  folder: string,
  job: Supervised,
): Promise<CommandResult> {
  const { limits } = job;
  const freeAtStart = freeBytes(folder);
  const running = await runner.start(folder, job.command, limits);
  const ended = new AbortController();
  const { signal } = ended;
  const output = { stdout: "", stderr: "" };
  let exceeded: ExceededLimit | undefined;
  let failure: Error | undefined;
  let outputBytes = 0;

  const kill = (): void => {
    if (!signal.aborted) running.kill();
  };
  const killFor = (limit: ExceededLimit): void => {
    exceeded ??= limit;
    kill();
  };
  const watch = (limit: ExceededLimit, passed: Promise<unknown>): void => {
    passed.then(
      () => signal.aborted || killFor(limit),
      (error: Error) => {
        // A limit that can no longer be watched must not lapse.
        if (!signal.aborted) failure = error;
        kill();
      },
    );
  };
  const gather = async (stream: OutputStream): Promise<void> => {
    const decoder = new StringDecoder();
    const add = (text: string): void => {
      output[stream] += text;
      if (text !== "") job.onOutput(stream, text);
    };
    for await (const chunk of running[stream] as AsyncIterable<Buffer>) {
      add(decoder.write(chunk.subarray(0, Math.max(0, limits.outputBytes - outputBytes))));
      outputBytes += chunk.length;
      if (outputBytes > limits.outputBytes) killFor("output");
    }
    add(decoder.end());
  };

  job.signal.addEventListener("abort", kill, { signal });
  if (job.signal.aborted) kill();
  watch("time", sleep(limits.timeoutMs, undefined, { signal }));
  const { pid } = running;
  const isMemoryExceeded = async (pacer: Pacer): Promise<boolean> =>
    pid !== undefined && (await measureMemory(pid, pacer)) > limits.memoryMb * 2 ** 20;
  watch("memory", until(isMemoryExceeded, signal));
  watch(
    "disk",
    until((pacer) => isDiskExceeded({ folder, pid, freeAtStart }, limits, pacer), signal),
  );

  const [exitCode] = await Promise.all([
    running.exitCode.finally(() => ended.abort()),
    ...OUTPUT_STREAMS.map(gather),
  ]);
  job.signal.throwIfAborted();
  if (failure) throw failure;
  return exceeded ? { ...output, exitCode: KILLED, exceeded } : { ...output, exitCode };
}

async function until(
  check: (pacer: Pacer) => Promise<boolean>,
  signal: AbortSignal,
): Promise<void> {
  for (let rest = CHECK_EVERY_MS; ;) {
    await sleep(rest, undefined, { signal });
    const start = performance.now();
    if (await check(new Pacer(signal))) return;
    rest = Math.max(CHECK_EVERY_MS, REST_PER_CHECK * (performance.now() - start));
  }
}

/** The command is changing the folder meanwhile, so this only adds up sizes, and opens no file. */
async function isDiskExceeded(
  { folder, pid, freeAtStart }: { folder: string; pid?: number; freeAtStart: number },
  limits: SandboxLimits,
  pacer: Pacer,
): Promise<boolean> {
  let hasLockedFolder = false;
  const listed = await walk(folder, limits, pacer, {
    onError: ({ code }) => (hasLockedFolder ||= code === "EACCES"),
  });
  const unlinked = pid === undefined ? 0 : await measureUnlinked(pid, pacer);
  const atMost = hasLockedFolder ? freeAtStart - freeBytes(folder) : 0;
  return Math.max(listed + unlinked, atMost) > limits.diskBytes;
}

function freeBytes(folder: string): number {
  const { bfree, bsize } = statfsSync(folder);
  return bfree * bsize;
}
