/** Runs commands in `just-bash`, a shell that is simulated in JavaScript, in a process of its own. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import type { Command, SandboxLimits } from "../protocol/sandbox.js";
import { boundedNodeCommand, packagePath } from "../system/launch.js";
import { KILLED, type Runner, type Running } from "./runner.js";

const MAIN = packagePath("dist/sandbox/simulated-main.js");

export interface SimulatedJob {
  folder: string;
  script: string;
  timeoutMs: number;
}

export function isSimulatedShellInstalled(): boolean {
  try {
    createRequire(import.meta.url).resolve("just-bash");
    return true;
  } catch {
    return false;
  }
}

export class SimulatedShell implements Runner {
  async start(folder: string, command: Command, limits: SandboxLimits): Promise<Running> {
    const script = typeof command === "string" ? command : command.map(quote).join(" ");
    const job: SimulatedJob = { folder, script, timeoutMs: limits.timeoutMs };
    const [program, ...rest] = boundedNodeCommand(limits.memoryMb, [MAIN]);
    const child = spawn(program!, rest, { env: {}, detached: true });
    await once(child, "spawn");
    // Its input stays open, so that it can tell when the server has gone.
    child.stdin.on("error", () => {}).write(`${JSON.stringify(job)}\n`);
    return {
      stdout: child.stdout,
      stderr: child.stderr,
      exitCode: once(child, "exit").then(([code]) => (code as number | null) ?? KILLED),
      kill: () => void child.kill("SIGKILL"),
    };
  }
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
