/** The latest log lines, in memory, for `GET /logs`. The server's own output has all of them. */
import { EventEmitter, once } from "node:events";
import type { LogRecord } from "../protocol/resources.js";

const KEPT_LINES = 10_000;
const KEPT_CHARS = 8 * 2 ** 20;

export interface LogQuery {
  agentId?: string;
  sessionId?: string;
  /** Without it, the last `limit` lines. */
  after?: number;
  limit: number;
  /** How many seconds to wait for a line, if there is none yet. */
  wait: number;
}

export class LogBook {
  readonly #added = new EventEmitter().setMaxListeners(0);
  #lines: LogRecord[] = [];
  #chars = 0;
  #lastId = 0;

  async add(line: Omit<LogRecord, "id" | "time">): Promise<void> {
    // From the clock, so that ids go on rising after a restart, or on another node.
    this.#lastId = Math.max(this.#lastId + 1, Date.now() * 1000);
    this.#lines.push({ id: this.#lastId, time: new Date().toISOString(), ...line });
    this.#chars += line.text.length;
    if (this.#lines.length > 2 * KEPT_LINES || this.#chars > 2 * KEPT_CHARS) {
      this.#lines = this.#lines.slice(this.#lines.length >> 1);
      this.#chars = this.#lines.reduce((sum, { text }) => sum + text.length, 0);
    }
    this.#added.emit("line");
  }

  async read({ agentId, sessionId, after, limit, wait }: LogQuery): Promise<LogRecord[]> {
    const matches = (line: LogRecord): boolean =>
      (agentId ?? line.agentId) === line.agentId &&
      (sessionId ?? line.sessionId) === line.sessionId;
    const signal = AbortSignal.timeout(wait * 1000);
    for (let seen = after ?? 0; ;) {
      const start = this.#lines.findLastIndex(({ id }) => id <= seen) + 1;
      const lines = this.#lines.slice(start).filter(matches);
      if (lines.length > 0 || wait === 0 || signal.aborted) {
        return after === undefined
          ? lines.slice(Math.max(0, lines.length - limit))
          : lines.slice(0, limit);
      }
      seen = Math.max(seen, this.#lastId);
      await once(this.#added, "line", { signal }).catch(() => {});
    }
  }
}
