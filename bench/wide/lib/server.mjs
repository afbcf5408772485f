// `dormer serve` from this checkout's dist/, with default settings, in a temporary folder.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { AgentClient } from "../../../dist/client/index.js";
import { openPostgresStore } from "../../../dist/store/postgres/index.js";
import { openSqliteStore } from "../../../dist/store/sqlite/index.js";
import { startPostgres } from "../../lib/postgres.mjs";
import { processTree } from "../../lib/processes.mjs";
import { HOST, freePorts, launch } from "../../lib/system.mjs";

const CLI = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));

// Exiting is what ends the processes that were launched.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export class Server {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), "dormer-serve-"));
  dataDir = path.join(this.folder, "data");
  log = path.join(this.folder, "server.log");
  key = randomUUID();
  /** Its database, if it was asked to have one. That stays up through the server's restarts. */
  postgres;
  #secret = randomUUID();
  #port;
  #process;

  static async create({ postgres }) {
    const server = new Server();
    if (postgres) {
      // PostgreSQL may run as another user.
      fs.chmodSync(server.folder, 0o755);
      const inFolder = (name) => path.join(server.folder, name);
      server.postgres = await startPostgres(inFolder("postgres"), inFolder("postgres.log"));
    }
    return server;
  }

  get url() {
    return `http://${HOST}:${this.#port}`;
  }

  get pid() {
    return this.#process.pid;
  }

  /** The server, and then the processes that it has started. */
  get pids() {
    return processTree(this.pid);
  }

  /** Resolves once it is healthy. A restart keeps the port and the data. */
  async start() {
    this.#port ??= (await freePorts(1))[0];
    const args = [CLI, "serve", "--port", String(this.#port), "--data", this.dataDir];
    if (this.postgres) args.push("--store", this.postgres.url);
    const env = { DORMER_ADMIN_KEY: this.key, DORMER_SECRET: this.#secret };
    this.#process = launch(process.execPath, args, { cwd: this.folder, log: this.log, env });
    await this.#process.until(async () => (await fetch(`${this.url}/health`)).ok);
  }

  async stop() {
    await this.#process?.stop();
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  async kill() {
    process.kill(this.pid, "SIGKILL");
    await this.stop();
  }

  async remove() {
    await this.stop();
    await this.postgres?.stop();
    fs.rmSync(this.folder, { recursive: true });
  }

  /** Stops the server, and lets `fill` write straight into its store, which is quicker. */
  async seed(fill) {
    await this.stop();
    const store = this.postgres
      ? await openPostgresStore({ url: this.postgres.url, node: () => "seed" })
      : await openSqliteStore({ directory: this.dataDir });
    await fill(store);
    await store.close();
  }

  /** Runs a command of the CLI against this server. The promise has the process as `child`. */
  cli(...args) {
    const env = { PATH: process.env.PATH, DORMER_URL: this.url, DORMER_KEY: this.key };
    return promisify(execFile)(process.execPath, [CLI, ...args], { env, maxBuffer: Infinity });
  }

  /** As the operator, for the routes that the client has no method for. */
  async post(route, body) {
    const headers = { authorization: `Bearer ${this.key}` };
    const response = await fetch(this.url + route, { method: "POST", headers, body });
    if (!response.ok) throw new Error(`POST ${route} failed: ${await response.text()}`);
    return response.json();
  }

  async tokenFor(userId) {
    return (await this.post("/tokens", JSON.stringify({ userId, expiresIn: "7d" }))).token;
  }

  /** Without a user, it has the operator's key. */
  async client(userId, transport = "websocket") {
    const token = userId ? await this.tokenFor(userId) : this.key;
    return new AgentClient({ baseUrl: this.url, token, transport });
  }
}
