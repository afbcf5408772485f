/**
 * Reports read usage, scores or a long list of sessions, so they take longer the more is stored. They
 * run in a thread with a connection of its own, which starts with the first and ends when idle.
 */
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { OneAtATime } from "../../protocol/one-at-a-time.js";
import { packagePath } from "../../system/launch.js";
import type { Database } from "./driver.js";
import { listRiskAndAutonomy, listScores, sumScores, sumToolCalls } from "./evals.js";
import { orderedPage } from "./ordered-page.js";
import { listUsage, sumUsage } from "./usage.js";

const IDLE_MS = 10_000;

const QUERIES = {
  listUsage,
  sumUsage,
  listScores,
  sumScores,
  listRiskAndAutonomy,
  sumToolCalls,
  orderedPage,
};

type Name = keyof typeof QUERIES;
type Query<Named extends Name> = (typeof QUERIES)[Named];
type Values<Named extends Name> =
  Parameters<Query<Named>> extends [Database, ...infer Rest] ? Rest : never;

export interface ReportRequest {
  name: Name;
  values: unknown[];
}

export function runReport(database: Database, { name, values }: ReportRequest): unknown {
  return Reflect.apply(QUERIES[name], undefined, [database, ...values]);
}

export class Reports {
  /** Empty for a database in memory, which no other connection can reach. */
  readonly #path: string;
  #thread: Worker | undefined;
  readonly #queue = new OneAtATime();
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(private readonly database: Database) {
    this.#path = database.get<{ file: string }>("PRAGMA database_list")!.file;
  }

  run<Named extends Name>(
    name: Named,
    ...values: Values<Named>
  ): Promise<ReturnType<Query<Named>>> {
    const request = { name, values };
    const result = this.#queue.run(async () =>
      this.#path === "" ? runReport(this.database, request) : this.#ask(request),
    );
    return result as Promise<ReturnType<Query<Named>>>;
  }

  /** Ends the thread, after the reports in hand. */
  rest(): Promise<void> {
    return this.#queue.run(async () => {
      clearTimeout(this.#idleTimer);
      const thread = this.#thread;
      this.#thread = undefined;
      await thread?.terminate();
    });
  }

  async #ask(request: ReportRequest): Promise<unknown> {
    clearTimeout(this.#idleTimer);
    const options = { workerData: this.#path, execArgv: [] };
    this.#thread ??= new Worker(packagePath("dist/store/sqlite/report-thread.js"), options);
    this.#thread.postMessage(request);
    try {
      const [result] = (await once(this.#thread, "message")) as unknown[];
      this.#idleTimer = setTimeout(() => void this.rest(), IDLE_MS).unref();
      return result;
    } catch (error) {
      // The error has ended it.
      this.#thread = undefined;
      throw error;
    }
  }
}
