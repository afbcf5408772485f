/** Runs real programs, under bubblewrap. */
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { Socket } from "node:net";
import path from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { type Command, OUTPUT_STREAMS, type SandboxLimits } from "../protocol/sandbox.js";
import { Confinement } from "./confinement.js";
import { isRunning } from "./processes.js";
import { KILLED, type Runner, type Running } from "./runner.js";
import type { View } from "./view.js";

const INFO_FD = 3;

export function findBubblewrap(): string | undefined {
  if (process.platform !== "linux") return undefined;
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  return folders.map((folder) => path.resolve(folder, "bwrap")).find(fs.existsSync);
}

export class Bubblewrap implements Runner {
  readonly #confinement: Confinement;

  constructor(
    private readonly program: string,
    view: View,
  ) {
    this.#confinement = new Confinement(program, view);
  }

  get owner(): number | undefined {
    return this.#confinement.owner;
  }

  async start(folder: string, command: Command, limits: SandboxLimits): Promise<Running> {
    const confined = this.#confinement.argumentsFor(folder, command, limits);
    const pipes = await openPipes(path.dirname(folder));
    const [stdout, stderr] = pipes.map(({ reader }) => reader) as [Readable, Readable];
    let child: ChildProcess;
    try {
      child = spawn(this.program, ["--info-fd", String(INFO_FD), ...confined], {
        env: {},
        stdio: ["ignore", ...pipes.map(({ writer }) => writer), "pipe"],
        // Ctrl-C at the server's terminal must not pass for the command's own failure.
        detached: true,
      });
    } finally {
      for (const { writer } of pipes) fs.closeSync(writer);
    }
    await once(child, "spawn");
    const exit = once(child, "exit") as Promise<[number | null]>;

    // When the namespace's first process ends, the kernel has already ended all the others.
    const info = await text(child.stdio[INFO_FD] as Readable);
    const pid = info ? (JSON.parse(info) as { "child-pid": number })["child-pid"] : undefined;
    const kill = (): void => {
      if (pid !== undefined) killIfRunning(pid);
    };
    const exitCode = exit.then(async ([code]) => {
      kill();
      while (pid !== undefined && isRunning(pid)) await sleep(1);
      return code ?? KILLED;
    });
    return { stdout, stderr, pid, exitCode, kill };
  }
}

function killIfRunning(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

/** Node's own pipes are sockets, with which `echo > /dev/stderr` fails. */
async function openPipes(folder: string): Promise<{ reader: Readable; writer: number }[]> {
  const names = OUTPUT_STREAMS.map((stream) => path.join(folder, stream));
  if (!names.every(fs.existsSync))
    await promisify(execFile)("/usr/bin/mkfifo", ["-m666", ...names]);
  return names.map((name) => {
    const fd = fs.openSync(name, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const writer = fs.openSync(name, fs.constants.O_WRONLY);
    return { reader: new Socket({ fd, readable: true, writable: false }), writer };
  });
}
