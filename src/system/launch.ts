/** What it takes to start one of this package's programs as a child process. */
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const PACKAGE = realpathSync(fileURLToPath(new URL("../..", import.meta.url)));

/** Node's stacks, code and young generation, on top of the heap and its buffers. */
const BASE_MEMORY_MB = 768;
/**
 * Left to itself, a busy Node grows each half of the young generation to 64 MB. One this small
 * is collected sooner by one thread than by several that have to wait for a core.
 */
const YOUNG_GENERATION = ["--max-semi-space-size=4", "--no-parallel-scavenge"];

export function packagePath(relativePath: string): string {
  return path.join(PACKAGE, relativePath);
}

/** The command that runs Node with bounded memory, inside `wrapper` if there is one. */
export function boundedNodeCommand(
  memoryMb: number,
  nodeArguments: string[],
  wrapper: string[] = [],
): string[] {
  const limits = [`--max-old-space-size=${memoryMb}`, ...YOUNG_GENERATION];
  const command = [...wrapper, process.execPath, ...limits, "--no-warnings", ...nodeArguments];
  if (process.platform !== "linux") return command;

  // The heap limit does not count buffers, so the kernel is asked to bound the whole process.
  const dataKb = (2 * memoryMb + BASE_MEMORY_MB) * 1024;
  return ["/bin/sh", "-c", `ulimit -c 0; ulimit -d ${dataKb}; exec "$@"`, "sh", ...command];
}

/**
 * Starts a command with no environment, or returns nothing if the system has no room for it. It
 * gets a group of its own, so that Ctrl-C reaches only the server, which then ends it in order.
 */
export function tryLaunch(
  [program, ...args]: string[],
  options?: SpawnOptions,
): ChildProcess | undefined {
  const child = spawn(program!, args, { env: {}, detached: true, ...options });
  child.on("error", () => {});
  return child.pid === undefined ? undefined : child;
}
