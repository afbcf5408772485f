/** Sandboxes: workspaces with a history, in which an agent runs commands. */
import type {
  Command,
  CommandResult,
  OutputStream,
  SandboxDifference,
  SandboxEntry,
  SandboxHistoryOptions,
  SandboxListOptions,
  SandboxVersion,
} from "../protocol/sandbox.js";

export type { CommandResult, SandboxDifference, SandboxEntry, SandboxVersion };

export interface ExecOptions {
  /** It can only shorten `sandboxes.timeoutMs`. */
  timeoutMs?: number;
  /** Gets the output as it comes, all of it before `exec` resolves. A promise is awaited. */
  onOutput?: (text: string, stream: OutputStream) => unknown;
}

/** Paths start from the workspace, and cannot lead out of it. Each change makes a version. */
export interface Sandbox {
  readonly name: string;
  /** Makes the folders that it needs. A file keeps its mode; a new one gets `0o644`. */
  writeFile(
    path: string,
    data: Uint8Array | ArrayBuffer | string,
    options?: { mode?: number },
  ): Promise<void>;
  readFile(path: string, options?: { version?: number }): Promise<Uint8Array<ArrayBuffer>>;
  readFile(path: string, options: "utf8" | { encoding: "utf8"; version?: number }): Promise<string>;
  /** What a folder holds, in order of path. By default the workspace's own. */
  list(path?: string, options?: SandboxListOptions): Promise<SandboxEntry[]>;
  /** Removes a file, a link, or a folder with all it holds. Resolves with whether it was there. */
  remove(path: string): Promise<boolean>;
  /**
   * Runs a line in a shell, or a program with its arguments. It resolves even if the command fails.
   * A finished command never runs again. One cut off by a crash runs again, from the same files.
   */
  exec(command: Command, options?: ExecOptions): Promise<CommandResult>;
  /** Newest first. */
  history(options?: SandboxHistoryOptions): Promise<SandboxVersion[]>;
  /** The paths that differ between two versions. `to` is by default the latest. */
  diff(from: number, to?: number): Promise<SandboxDifference[]>;
  /** Makes a new version with that one's files. */
  restore(version: number): Promise<void>;
}

export interface Sandboxes {
  /** The branch's sandbox of this name, which is empty at first. It forks with the branch. */
  open(name: string): Promise<Sandbox>;
}
