import type { Readable } from "node:stream";
import type { Command, SandboxLimits } from "../protocol/sandbox.js";

export interface Running {
  stdout: Readable;
  stderr: Readable;
  /** The process that all the others descend from, if their memory has to be watched. */
  pid?: number;
  /** Resolves once every process is gone, so that nothing can change the folder any more. */
  exitCode: Promise<number>;
  kill(): void;
}

/** A way to run a command so that it can write only to `folder`. */
export interface Runner {
  /** The user and group that commands run as, if not the server's. */
  readonly owner?: number;
  /** It may keep files of its own beside the folder. */
  start(folder: string, command: Command, limits: SandboxLimits): Promise<Running>;
}

/** As a shell reports a process that got SIGKILL. */
export const KILLED = 137;
