/** Keeps one Litestream process copying the database for as long as the server runs. */
import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Log } from "../options.js";
import { litestream } from "./litestream.js";
import type { Replica } from "./replica.js";

const RESTART_MS = 1000;
const FLUSH_TIMEOUT_MS = 20_000;
const EXIT_TIMEOUT_MS = 2000;

/**
 * Runs its arguments, and kills its own process group when its input closes. That happens however
 * the server ends, so no Litestream lives on to write beside the next server's.
 */
const UNTIL_INPUT_CLOSES =
  'exec 3<&0; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 2>&1';

export class Replicator {
  /** How many errors Litestream has reported, and how often it has died. */
  failures = 0;

  #child: ChildProcess | undefined;
  #restart: NodeJS.Timeout | undefined;
  #isClosing = false;

  constructor(
    private readonly replica: Replica,
    private readonly log: Log,
  ) {
    this.#start();
  }

  get isRunning(): boolean {
    return this.#child !== undefined;
  }

  /** Call it after the last commit. A last, single pass says by its exit code that all is copied. */
  async close(): Promise<void> {
    this.#isClosing = true;
    clearTimeout(this.#restart);
    await this.#stop();
    const { database, url, name, env } = this.replica;
    try {
      await litestream(["replicate", "-once", database, url], env, FLUSH_TIMEOUT_MS);
    } catch (cause) {
      throw new Error(
        `The latest changes did not reach ${name}. Keep the data folder: they are copied at the ` +
          `next start.\n${(cause as Error).message}`,
        { cause },
      );
    }
  }

  #start(): void {
    const { database, url, env } = this.replica;
    const command = ["litestream", "replicate", "-log-level", "warn", database, url];
    // In a group of its own, it also misses the Ctrl-C that would end it before the last commit.
    const child = spawn("/bin/sh", ["-c", UNTIL_INPUT_CLOSES, "sh", ...command], {
      env,
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    this.#child = child;
    child.on("error", (error) => this.#fail(`Litestream could not start: ${error.message}`));
    child.on("close", (code, signal) => {
      this.#child = undefined;
      if (this.#isClosing) return;
      this.#fail(`Litestream stopped (${signal ?? `exit code ${code}`}). Starting it again.`);
      this.#restart = setTimeout(() => this.#start(), RESTART_MS);
    });
    createInterface(child.stdout).on("line", (line) => {
      if (!/level=(INFO|DEBUG)/.test(line)) this.#fail(`Litestream: ${line}`);
    });
  }

  async #stop(): Promise<void> {
    const child = this.#child;
    if (!child) return;
    const closed = new Promise((resolve) => child.once("close", resolve));
    const impatience = setTimeout(() => child.kill("SIGKILL"), EXIT_TIMEOUT_MS);
    child.kill("SIGTERM");
    await closed;
    clearTimeout(impatience);
  }

  #fail(text: string): void {
    if (this.#isClosing) return;
    this.failures++;
    this.log({ level: "error", text });
  }
}
