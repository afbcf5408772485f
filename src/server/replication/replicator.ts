/** Keeps one Litestream process copying the database for as long as the server runs. */
import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../options.js";
import { litestream } from "./litestream.js";
import type { Replica } from "./replica.js";

const RESTART_MS = 1000;
const CHECK_EVERY_MS = 5000;
const CHECK_TIMEOUT_MS = 10_000;
const FLUSH_TIMEOUT_MS = 15_000;
const EXIT_TIMEOUT_MS = 2000;

/**
 * Runs its arguments, and kills its own process group when its input closes. That happens however
 * the server ends, so no Litestream lives on to write beside the next server's.
 */
const UNTIL_INPUT_CLOSES =
  'exec 3<&0; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 2>&1';

export class Replicator {
  /** Litestream's errors and deaths, and the checks that found the replica behind. */
  failures = 0;

  /** Not in the data folder, because a socket's path must be short. */
  readonly #scratch = mkdtempSync(path.join(tmpdir(), "dormer-litestream-"));
  readonly #socket = path.join(this.#scratch, "socket");
  readonly #config = path.join(this.#scratch, "config.yml");
  readonly #closing = new AbortController();
  #child: ChildProcess | undefined;
  #restart: NodeJS.Timeout | undefined;

  constructor(
    private readonly replica: Replica,
    private readonly log: Log,
  ) {
    const config = {
      socket: { enabled: true, path: this.#socket },
      logging: { level: "warn" },
      dbs: [{ path: replica.database, replica: { url: replica.url } }],
    };
    // JSON is YAML.
    writeFileSync(this.#config, JSON.stringify(config));
    this.#start();
    void this.#keepChecking();
  }

  get isRunning(): boolean {
    return this.#child !== undefined;
  }

  /** Call it after the last commit. A last, single pass says by its exit code that all is copied. */
  async close(): Promise<void> {
    this.#closing.abort();
    clearTimeout(this.#restart);
    await this.#stop();
    rmSync(this.#scratch, { recursive: true, force: true });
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
    const { env } = this.replica;
    const command = ["litestream", "replicate", "-no-expand-env", "-config", this.#config];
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
      if (this.#closing.signal.aborted) return;
      this.#fail(`Litestream stopped (${signal ?? `exit code ${code}`}). Starting it again.`);
      this.#restart = setTimeout(() => this.#start(), RESTART_MS);
    });
    // One that could not start may have no pipes.
    if (child.pid === undefined) return;
    createInterface(child.stdout).on("line", (line) => {
      if (!/level=(INFO|DEBUG)/.test(line)) this.#fail(`Litestream: ${line}`);
    });
  }

  /** Litestream retries an upload for a long time without a word, so it is asked to catch up. */
  async #keepChecking(): Promise<void> {
    const { database, name, env } = this.replica;
    const { signal } = this.#closing;
    while (await sleep(CHECK_EVERY_MS, true, { signal }).catch(() => false)) {
      if (!this.isRunning) continue;
      const args = ["sync", "-wait", "-socket", this.#socket, database];
      await litestream(args, env, CHECK_TIMEOUT_MS).catch(({ message }: Error) =>
        this.#fail(`The replica ${name} is behind. ${message}`),
      );
    }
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
    if (this.#closing.signal.aborted) return;
    this.failures++;
    this.log({ level: "error", text });
  }
}
