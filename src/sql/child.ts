/** One life of a SQL host process: passes it requests, and says whose fault it was if it dies. */
import type { ChildProcessByStdio } from "node:child_process";
import { closeSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import type { SqlReply, SqlRequest, WirePage } from "../protocol/sql.js";
import { boundedNodeCommand, packagePath, tryLaunch } from "../system/launch.js";
import { readLines } from "../system/lines.js";
import type { SqlHostOptions } from "./cubbies.js";
import { failure } from "./errors.js";
import { NO_REQUEST, createMarker, readMarker } from "./marker.js";

/** Room for the largest change that a call may make, as text, a few times over. */
const MEMORY_MB = 768;
/** Requests are written together up to this much. All of them might not fit in one string. */
const WRITE_CHARS = 2 ** 20;
const IDLE_MS = 30_000;
const CHECKS_PER_LIMIT = 5;
const MAX_CHECK_MS = 1000;
const MIGRATION_TIME_FACTOR = 12;
/** For work that is not the agent's: starting, loading, discarding and closing. */
const OWN_WORK_MS = 120_000;

export interface Pending {
  kind: SqlRequest["kind"];
  /** The request as it is sent. */
  line: string;
  resolve(reply: SqlReply): void;
}

export interface Ending {
  /** Requests that were sent, and neither answered nor to blame. */
  unanswered: Pending[];
  /** Set if it went wrong before it had settled any request. */
  failedToStart?: string;
}

type HostProcess = ChildProcessByStdio<Writable, Readable, null>;

function launch(options: SqlHostOptions, marker: number): HostProcess {
  const main = [packagePath("dist/sql/main.js"), JSON.stringify(options), String(process.pid)];
  const command = boundedNodeCommand(MEMORY_MB, main);
  try {
    const child = tryLaunch(command, { stdio: ["pipe", "pipe", "inherit", marker] });
    if (child) return child as HostProcess;
    throw new Error("The server could not start a process to run SQL. Check its resource limits.");
  } catch (error) {
    closeSync(marker);
    throw error;
  }
}

export class HostChild {
  readonly ended: Promise<Ending>;
  readonly #process: HostProcess;
  readonly #marker: number;
  readonly #queryTimeoutMs: number;
  /** In the order of their numbers, which is also that of the replies. */
  #pending: Pending[] = [];
  /** Those of the reply that comes next. */
  readonly #pages: WirePage[] = [];
  #settled = 0;
  /** Counted in checks, not read off a clock, so that a stall of the server kills nobody. */
  #watched = { running: NO_REQUEST, settled: 0, forMs: 0 };
  #overdue: number | undefined;

  constructor(options: SqlHostOptions) {
    this.#queryTimeoutMs = options.limits.queryTimeoutMs;
    this.#marker = createMarker(options.cacheFolder);
    const child = (this.#process = launch(options, this.#marker));

    // A broken pipe is followed by `close`.
    child.stdin.on("error", () => {});
    child.stdout.on("error", () => {});
    readLines(child.stdout, (line) => this.#read(line));

    const checkMs = Math.min(this.#queryTimeoutMs / CHECKS_PER_LIMIT, MAX_CHECK_MS);
    const watchdog = setInterval(() => this.#check(checkMs), checkMs);
    this.ended = new Promise((resolve) => {
      child.on("close", (status, signal) => {
        clearInterval(watchdog);
        resolve(this.#end(signal ?? `exit ${status}`));
      });
    });
  }

  get takesRequests(): boolean {
    return this.#process.stdin.writable && !this.#process.killed;
  }

  send(batch: Pending[]): void {
    if (this.#pending.length === 0) this.#watched.forMs = 0;
    let lines = "";
    for (const pending of batch) {
      this.#pending.push(pending);
      lines += pending.line;
      if (lines.length < WRITE_CHARS) continue;
      this.#process.stdin.write(lines);
      lines = "";
    }
    this.#process.stdin.write(lines);
  }

  /** The host answers what it has been sent, closes its files and leaves. */
  finish(): void {
    this.#process.stdin.end();
  }

  kill(): void {
    this.#pending = [];
    this.#process.kill("SIGKILL");
  }

  #read(line: string): void {
    if (this.#process.killed) return;
    let reply: SqlReply;
    try {
      const parsed = JSON.parse(line) as SqlReply | WirePage[];
      if (Array.isArray(parsed)) return void this.#pages.push(...parsed);
      reply = parsed;
      if (reply.status === "done" && reply.change?.pages)
        reply.change.pages = this.#pages.splice(0);
    } catch {
      reply = failure("The process that runs SQL sent an unreadable reply. Nothing was changed.");
      this.#process.kill("SIGKILL");
    }
    this.#settled++;
    this.#pending.shift()?.resolve(reply);
  }

  #pendingRequest(number: number): Pending | undefined {
    return this.#pending[number - this.#settled - 1];
  }

  #check(elapsedMs: number): void {
    const running = readMarker(this.#marker);
    if (running !== this.#watched.running || this.#settled !== this.#watched.settled) {
      this.#watched = { running, settled: this.#settled, forMs: 0 };
      return;
    }
    const forMs = (this.#watched.forMs += elapsedMs);
    if (this.#pending.length === 0 && this.takesRequests) {
      if (forMs >= IDLE_MS) this.finish();
    } else if (forMs >= this.#allowedMs(running)) {
      this.#overdue ??= running;
      this.#process.kill("SIGKILL");
    }
  }

  #allowedMs(number: number): number {
    const kind = this.#pendingRequest(number)?.kind;
    if (kind === "run") return this.#queryTimeoutMs;
    return kind === "migrate" ? MIGRATION_TIME_FACTOR * this.#queryTimeoutMs : OWN_WORK_MS;
  }

  #end(how: string): Ending {
    const culprit = this.#overdue ?? readMarker(this.#marker);
    closeSync(this.#marker);
    const blamed = this.#pendingRequest(culprit);
    const failedToStart = this.#settled === 0 && !blamed ? how : undefined;
    const message =
      this.#overdue === undefined
        ? `The process that runs SQL ended during this call (${how}), so nothing was changed. ` +
          "If it ran out of memory, work on fewer or smaller rows at a time."
        : `The SQL ran for more than ${this.#allowedMs(culprit)} ms and was stopped, so nothing ` +
          "was changed. Look for a missing index or an endless recursion, or raise " +
          "limits.queryTimeoutMs.";
    blamed?.resolve(failure(message));
    return { unanswered: this.#pending.filter((pending) => pending !== blamed), failedToStart };
  }
}
