/** The server's end of a SQL host: batches requests, and starts a process whenever one is needed. */
import path from "node:path";
import type { SqlHost, SqlReply, SqlRequest } from "../protocol/sql.js";
import { type Ending, HostChild, type Pending } from "./child.js";
import type { SqlHostOptions } from "./cubbies.js";
import { failure, failureFrom } from "./errors.js";
import { removeAbandonedFiles } from "./sweep.js";

const START_ATTEMPTS = 3;

export function startSqlHostProcess({ cacheFolder, limits }: SqlHostOptions): SqlHost {
  return new SqlHostProcess({ cacheFolder: path.resolve(cacheFolder), limits });
}

class SqlHostProcess implements SqlHost {
  #child: HostChild | undefined;
  #outbox: Pending[] = [];
  #failedStarts = 0;
  #isKilled = false;

  constructor(private readonly options: SqlHostOptions) {}

  request(request: SqlRequest): Promise<SqlReply> {
    return new Promise((resolve) => {
      const pending = { kind: request.kind, line: `${JSON.stringify(request)}\n`, resolve };
      if (this.#outbox.push(pending) === 1) setImmediate(() => this.flush());
    });
  }

  flush(): void {
    if (this.#outbox.length === 0 || this.#isKilled) return;
    const child = this.#child ?? this.#start();
    // A host that is leaving is waited for, so that the next one finds its files.
    if (child?.takesRequests) child.send(this.#outbox.splice(0));
  }

  async close(): Promise<void> {
    this.flush();
    while (this.#child) {
      this.#child.finish();
      await this.#child.ended;
    }
  }

  kill(): void {
    this.#isKilled = true;
    this.#child?.kill();
  }

  #start(): HostChild | undefined {
    try {
      this.#child = new HostChild(this.options);
      void this.#child.ended.then((ending) => this.#onEnd(ending));
    } catch (error) {
      this.#onFailedStart(failureFrom(error));
      this.flush();
    }
    return this.#child;
  }

  #onEnd({ unanswered, failedToStart }: Ending): void {
    this.#child = undefined;
    if (this.#isKilled) return;
    removeAbandonedFiles(this.options.cacheFolder);
    // Whatever they did went with the host's working files, so they are safe to run again.
    this.#outbox = [...unanswered, ...this.#outbox];
    if (failedToStart === undefined) {
      this.#failedStarts = 0;
    } else {
      const message = `The process that runs SQL could not start (${failedToStart}).`;
      this.#onFailedStart(failure(`${message} See the server's error output.`));
    }
    this.flush();
  }

  #onFailedStart(reply: SqlReply): void {
    if (++this.#failedStarts < START_ATTEMPTS) return;
    this.#failedStarts = 0;
    for (const pending of this.#outbox.splice(0)) pending.resolve(reply);
  }
}
