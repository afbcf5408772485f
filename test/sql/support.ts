import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { EMPTY_CUBBY, rowsOf } from "../../src/protocol/sql.js";
import { localSqlHost } from "../../src/sql/index.js";

export const LIMITS = { cubbyBytes: 2 ** 30, queryResultBytes: 2 ** 22, queryTimeoutMs: 30_000 };

export const upTo = (length) => Array.from({ length }, (_, n) => n);

/** A cache folder with a host on it, which a test may replace. */
export class Site {
  root = mkdtempSync(join(tmpdir(), "dormer-sql-"));
  cacheFolder = join(this.root, "cache #1 ?100%");
  #start;
  #limits;
  host;

  constructor({ start = localSqlHost, ...limits } = {}) {
    this.#start = start;
    this.#limits = { ...LIMITS, ...limits };
    this.host = this.startHost();
    onTestFinished(async () => {
      await this.host.close();
      rmSync(this.root, { recursive: true, maxRetries: 5 });
    });
  }

  startHost() {
    return this.#start({ cacheFolder: this.cacheFolder, limits: this.#limits });
  }

  async restart() {
    await this.host.close();
    this.host = this.startHost();
  }

  crash() {
    this.host.kill();
    this.host = this.startHost();
  }

  removeCache() {
    try {
      rmSync(this.cacheFolder, { recursive: true, force: true });
    } catch (error) {
      if (error.code !== "ENOTEMPTY") throw error;
    }
  }

  files() {
    const entries = readdirSync(this.cacheFolder, { recursive: true, withFileTypes: true });
    return entries.filter((entry) => entry.isFile()).map(({ name }) => name);
  }

  /** The ids of the hosts that have working files here. */
  hostIds() {
    return readdirSync(join(this.cacheFolder, ".open")).map((name) => parseInt(name));
  }

  cubby(name = "notes", group = "session") {
    return new LoggedCubby(this, { group, name });
  }
}

/** Does the server's part: keeps a cubby's changes, and rebuilds it when the host finds it stale. */
export class LoggedCubby {
  loads = 0;

  constructor(
    public site,
    public file,
    public changes = [],
  ) {}

  get version() {
    return this.changes.at(-1)?.version ?? EMPTY_CUBBY;
  }

  get path() {
    return join(this.site.cacheFolder, this.file.group, this.file.name);
  }

  fork(name, length = this.changes.length) {
    return new LoggedCubby(this.site, { ...this.file, name }, this.changes.slice(0, length));
  }

  loadSteps() {
    const { file, changes } = this;
    const pages = new Map(changes.flatMap((change) => change.pages ?? []));
    const since = changes.slice(changes.findLastIndex((change) => change.pages) + 1);
    const diffs = since.map((change) => change.diff);
    const half = diffs.length >> 1;
    const last = { version: this.version, pageCount: changes.at(-1)?.pageCount ?? 0 };
    return [
      { kind: "load", file, first: true, pages: [...pages] },
      { kind: "load", file, diffs: diffs.slice(0, half) },
      { kind: "load", file, diffs: diffs.slice(half), last },
    ];
  }

  /** Resolves with the first reply that is not a success, or else the last. */
  async load(steps = this.loadSteps()) {
    this.loads++;
    let reply;
    for (const step of steps) {
      reply = await this.site.host.request(step);
      if (reply.status !== "done" || reply.error) break;
    }
    return reply;
  }

  /** One request, with no rebuild and nothing recorded. */
  ask(request) {
    const defaults = { kind: "run", wantsRows: true, file: this.file, version: this.version };
    return this.site.host.request({ ...defaults, ...request });
  }

  async call(request) {
    for (;;) {
      const reply = await this.ask(request);
      if (reply.change) this.changes.push(reply.change);
      if (reply.status !== "stale") return reply;
      const loaded = await this.load();
      if (loaded.error) return loaded;
    }
  }

  run(sql, params?, options?) {
    return this.call({ statements: [{ sql, params }], ...options });
  }

  batch(...statements) {
    return this.call({ statements: statements.map((sql) => ({ sql })) });
  }

  migrate(scripts) {
    const migrations = Object.entries(scripts).map(([name, sql]) => ({ name, sql }));
    return this.call({ kind: "migrate", migrations });
  }

  async setUp(script) {
    succeeded(await this.migrate({ "1-setup.sql": script }));
    return this;
  }

  async exec(sql, params?) {
    return succeeded(await this.run(sql, params, { wantsRows: false })).results[0];
  }

  async query(sql, params?) {
    return rowsOf(succeeded(await this.run(sql, params)).results[0]);
  }

  async value(sql, params?) {
    return Object.values((await this.query(sql, params))[0])[0];
  }
}

function succeeded(reply) {
  if (reply.error) throw new Error(reply.error.message);
  return reply;
}

export const NOTES = "CREATE TABLE notes (id INTEGER PRIMARY KEY, text UNIQUE);";

/** The start of a statement that has a table `n` of the numbers `i` from 1 to `count`. */
export function counting(count) {
  return `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;
}
