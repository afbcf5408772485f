/** What it takes to start one of this package's programs as a child process. */
import { realpathSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const PACKAGE = realpathSync(fileURLToPath(new URL("../..", import.meta.url)));

/** Node's stacks, code and young generation, on top of the heap and its buffers. */
const BASE_MEMORY_MB = 768;
/** The young generation is two of these. Left to itself, a busy Node 24 grows them to 64 MB. */
const SEMI_SPACE_MB = 4;

export function packagePath(relativePath: string): string {
  return path.join(PACKAGE, relativePath);
}

/** The command that runs Node with bounded memory, inside `wrapper` if there is one. */
export function boundedNodeCommand(
  memoryMb: number,
  nodeArguments: string[],
  wrapper: string[] = [],
): string[] {
  const limits = [`--max-old-space-size=${memoryMb}`, `--max-semi-space-size=${SEMI_SPACE_MB}`];
  const command = [...wrapper, process.execPath, ...limits, "--no-warnings", ...nodeArguments];
  if (process.platform !== "linux") return command;

  // The heap limit does not count buffers, so the kernel is asked to bound the whole process.
  const dataKb = (2 * memoryMb + BASE_MEMORY_MB) * 1024;
  return ["/bin/sh", "-c", `ulimit -c 0; ulimit -d ${dataKb}; exec "$@"`, "sh", ...command];
}
