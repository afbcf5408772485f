/** The process that runs one command in the simulated shell. Its job is the first line of its input. */
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Bash, MountableFs, ReadWriteFs } from "just-bash";
import { MAX_SANDBOX_FILE_BYTES, WORKSPACE_PATH } from "../protocol/sandbox.js";
import type { SimulatedJob } from "./simulated.js";

/** The server kills it on time. The shell's own deadline is for a server that has died. */
const GRACE_MS = 1000;

const exit = process.exit.bind(process);
const input = createInterface({ input: process.stdin }).on("close", () => exit(1));
const [line] = (await once(input, "line")) as [string];
const { folder, script, timeoutMs } = JSON.parse(line) as SimulatedJob;

// This file system neither follows a link nor makes one.
const filesystem = new ReadWriteFs({ root: folder, maxFileReadSize: MAX_SANDBOX_FILE_BYTES });
const fs = new MountableFs({ mounts: [{ mountPoint: WORKSPACE_PATH, filesystem }] });
await fs.mkdir("/tmp", { recursive: true });
const shell = new Bash({
  fs,
  cwd: WORKSPACE_PATH,
  env: { HOME: "/tmp" },
  executionLimits: { maxExecutionTimeMs: timeoutMs + GRACE_MS },
});
const { stdout, stderr, exitCode } = await shell
  .exec(script, { rawScript: true })
  .catch(({ message }: Error) => ({ stdout: "", stderr: `bash: ${message}\n`, exitCode: 1 }));
process.stdout.write(stdout, () => process.stderr.write(stderr, () => exit(exitCode)));
