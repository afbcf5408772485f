/** A real PostgreSQL on loopback, in a temporary folder. */
import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./ports.js";

const DEBIAN_VERSIONS = "/usr/lib/postgresql";
const NOBODY = 65534;
/** "immediate" is a crash: the next start recovers, and finds the unlogged tables empty. */
const STOP_SIGNALS = { fast: "SIGINT", immediate: "SIGQUIT" } as const;

function findPrograms() {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [];
  const debian = versions.map((version) => path.join(DEBIAN_VERSIONS, version, "bin"));
  const found = [...process.env.PATH!.split(path.delimiter), ...debian].find((folder) =>
    ["initdb", "postgres"].every((name) => existsSync(path.join(folder, name))),
  );
  if (!found) throw new Error("These tests need PostgreSQL. Put its initdb and postgres on PATH.");
  return found;
}

/** Runs one statement on a connection of its own, and gives its rows. */
export async function queryOnce(url: string, sql: string, values?: unknown[]) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** `settings` are PostgreSQL's own. Call `close` at the end, as in `afterAll`. */
export async function startPostgres(settings: Record<string, string | number> = {}) {
  const programs = findPrograms();
  const folder = mkdtempSync(path.join(tmpdir(), "dormer-postgres-"));
  const data = path.join(folder, "data");
  // PostgreSQL refuses to run as root.
  const user = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const processOptions = { ...user, cwd: folder, env: { LC_ALL: "C" } };

  const password = randomBytes(12).toString("hex");
  writeFileSync(path.join(folder, "password"), password, { mode: 0o644 });
  const setup = ["-D", data, "-U", "postgres", "-E", "UTF8", "-A", "scram-sha-256"];
  await promisify(execFile)(
    path.join(programs, "initdb"),
    [...setup, "--pwfile=password", "--no-sync"],
    processOptions,
  );

  const port = await freePort();
  const urlOf = (database) => `postgres://postgres:${password}@127.0.0.1:${port}/${database}`;
  const flags = Object.entries({
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    ...settings,
  }).map(([name, value]) => `--${name}=${value}`);
  let child;
  let databases = 0;
  const isRunning = () => child?.exitCode === null && child.signalCode === null;
  const stopWithProcess = () => child.kill(STOP_SIGNALS.immediate);

  const postgres = {
    port,
    password,
    /** Of the database `postgres`. */
    url: urlOf("postgres"),
    log: "",
    get pid() {
      return child.pid;
    },
    /** Gives the URL of a new, empty database. `options` are those of CREATE DATABASE. */
    async createDatabase(options = "") {
      const name = `test_${++databases}`;
      await queryOnce(postgres.url, `CREATE DATABASE ${name} ${options}`);
      return urlOf(name);
    },
    /** On the same port and data as before. Resolves once it takes connections. */
    async start() {
      child = spawn(path.join(programs, "postgres"), ["-D", data, ...flags], {
        ...processOptions,
        stdio: ["ignore", "ignore", "pipe"],
      });
      child.stderr.on("data", (text) => (postgres.log += text));
      while (!(await queryOnce(postgres.url, "SELECT 1").catch(() => false))) {
        if (!isRunning()) throw new Error(`PostgreSQL did not start:\n${postgres.log}`);
        await sleep(20);
      }
    },
    async stop(mode: keyof typeof STOP_SIGNALS = "fast") {
      if (!isRunning()) return;
      child.kill(STOP_SIGNALS[mode]);
      await once(child, "exit");
    },
    async close() {
      process.off("exit", stopWithProcess);
      await postgres.stop("immediate");
      rmSync(folder, { recursive: true, force: true });
    },
  };
  process.on("exit", stopWithProcess);
  await postgres.start();
  return postgres;
}
