/** Sandboxes: what a workspace holds, the calls on it, and what the engine needs to run a command. */
import type { FilePart, SentContent } from "./parts.js";

/** Where a command finds its workspace. */
export const WORKSPACE_PATH = "/workspace";
export const MAX_PATH_BYTES = 1024;
export const MAX_SANDBOX_FILE_BYTES = 32 * 2 ** 20;
export const MAX_HISTORY_PAGE = 1000;
export const SANDBOX_NAME = /^[\w-]{1,64}$/;
export const SANDBOX_NAME_ADVICE = 'may have up to 64 letters, digits, "_" and "-"';

export interface SandboxLimits {
  /** How long one command may run. */
  timeoutMs: number;
  /** The memory of all of a command's processes. */
  memoryMb: number;
  /** A command's processes and threads. */
  processes: number;
  /** What one command prints, on both streams. */
  outputBytes: number;
  /** The size of all the files in one version of a workspace. */
  diskBytes: number;
  /** The files, folders and links in one version of a workspace. */
  files: number;
}

export const DEFAULT_SANDBOX_LIMITS: SandboxLimits = {
  timeoutMs: 120_000,
  memoryMb: 1024,
  processes: 256,
  outputBytes: 2 ** 20,
  diskBytes: 2 ** 30,
  files: 100_000,
};

export type TreeEntry =
  /** `hash` is the SHA-256 of its bytes, in hex. */
  | { kind: "file"; mode: number; size: number; hash: string }
  | { kind: "folder"; mode: number }
  | { kind: "link"; target: string };

/** Entries by path, such as `src/main.py`. Whatever holds an entry is there too, as a folder. */
export type Tree = ReadonlyMap<string, TreeEntry>;

/** `null` removes the path. */
export type TreeChange = [path: string, entry: TreeEntry | null];

export type SandboxEntry = TreeEntry & { path: string };

export interface SandboxVersion {
  /** Counts from 1. Version 0 is the empty workspace. */
  version: number;
  createdAt: string;
  /** What made it, such as `exec make test`. */
  cause: string;
  changedPaths: number;
}

export interface SandboxDifference {
  path: string;
  change: "added" | "modified" | "removed";
}

export interface SandboxSummary {
  name: string;
  version: number;
}

export interface SandboxListOptions {
  /** Also list what its folders hold. */
  recursive?: boolean;
  /** By default the latest. */
  version?: number;
}

export interface SandboxHistoryOptions {
  /** 100 by default, 1,000 at most. */
  limit?: number;
  /** Only versions before this one. */
  before?: number;
}

export interface CommandOutput {
  stdout: string;
  stderr: string;
}

export type OutputStream = keyof CommandOutput;
export const OUTPUT_STREAMS = ["stdout", "stderr"] as const;

export type ExceededLimit = "time" | "memory" | "output" | "disk";

export interface CommandResult extends CommandOutput {
  exitCode: number;
  /** The limit that ended the command, if one did. After `disk`, its changes are not kept. */
  exceeded?: ExceededLimit;
}

/** A line for a shell, or a program with its arguments. */
export type Command = string | readonly string[];

export type WorkspaceCall = { name: string } & (
  | { kind: "sandbox.read"; path: string; version?: number }
  | ({ kind: "sandbox.list"; path: string } & SandboxListOptions)
  | ({ kind: "sandbox.history" } & SandboxHistoryOptions)
  | { kind: "sandbox.diff"; from: number; to?: number }
  | ({ kind: "sandbox.write"; path: string; mode?: number } & SentContent)
  | { kind: "sandbox.remove"; path: string }
  | { kind: "sandbox.restore"; version: number }
  | { kind: "sandbox.exec"; command: Command; timeoutMs?: number; watch?: string }
);

/** What `sandbox.read` gives. `sandbox.content` reads the rest by its hash. */
export interface FirstPart extends FilePart {
  hash: string;
}

export type SandboxCall =
  | WorkspaceCall
  | { kind: "sandbox.content"; name: string; hash: string; offset: number }
  /** Gives an id, under which a command's output can be followed while it runs. */
  | { kind: "sandbox.watch" }
  /** Waits for output past these lengths. Gives `null` once the command has ended. */
  | { kind: "sandbox.output"; watch: string; seen: Record<OutputStream, number> };

export interface SandboxJob {
  /** Names the branch. Its folders are discarded together. */
  group: string;
  userId: string;
  name: string;
  command: Command;
  limits: SandboxLimits;
  /** What the command starts from. It does not change until the job has ended. */
  tree: Tree;
  signal: AbortSignal;
  readBlob(hash: string): Promise<Uint8Array>;
  onOutput(stream: OutputStream, text: string): void;
  /** Called after the command, for each path that it changed. A file comes with its bytes. */
  onChange(change: TreeChange, bytes?: Uint8Array): Promise<void>;
}

/** Runs commands, in folders that are only a cache. */
export interface SandboxHost {
  /** Rejects if the job is aborted. By then its processes are gone. */
  run(job: SandboxJob): Promise<CommandResult>;
  discard(group: string): Promise<void>;
  /** Waits for the jobs, which must have been aborted, and removes every folder. */
  close(): Promise<void>;
}

export function isSameEntry(a: TreeEntry | undefined, b: TreeEntry | undefined): boolean {
  if (a === b) return true;
  if (a?.kind === "file" && b?.kind === "file") return a.hash === b.hash && a.mode === b.mode;
  if (a?.kind === "folder" && b?.kind === "folder") return a.mode === b.mode;
  return a?.kind === "link" && b?.kind === "link" && a.target === b.target;
}
