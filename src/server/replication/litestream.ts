/** Runs the `litestream` program once. */
import { type ExecFileException, execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Environment } from "../../protocol/providers.js";

export const INSTALL_LITESTREAM =
  "Install Litestream 0.5.10 or later (https://litestream.io/install), and put it on the PATH.";

/** Resolves with what it printed. */
export async function litestream(args: string[], env: Environment, timeout = 0): Promise<string> {
  try {
    const options = { env, timeout, killSignal: "SIGKILL", maxBuffer: Infinity } as const;
    return (await promisify(execFile)("litestream", args, options)).stdout;
  } catch (cause) {
    const { code, killed, stderr = "", stdout = "" } = cause as ExecFileException;
    if (code === "ENOENT") {
      throw new Error(`The litestream program was not found. ${INSTALL_LITESTREAM}`, { cause });
    }
    const reason = killed
      ? `There was no answer in ${timeout / 1000} s.`
      : [stderr, stdout].join("");
    throw new Error(reason.trim(), { cause });
  }
}
