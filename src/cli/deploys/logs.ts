/** `dormer logs`: the server's latest lines and, if asked, each new one. */
import { setTimeout as sleep } from "node:timers/promises";
import { agentPath, withQuery } from "../../client/http/paths.js";
import type { LogRecord } from "../../protocol/resources.js";
import { printEntry } from "../log-lines.js";
import { printJson } from "../output.js";
import { type RemoteOptions, UnreachableError, request } from "../remote.js";
import { printLine } from "../terminal.js";

/** Below the idle timeout of most proxies. */
const WAIT_SECONDS = 25;
const PAGE_LINES = 1000;
const RETRY_MS = 1000;

export interface LogsOptions extends RemoteOptions {
  session?: string;
  follow?: boolean;
  limit: number;
}

export async function runLogs(agentId: string | undefined, options: LogsOptions): Promise<void> {
  /** Gives the id of the last line that it printed. */
  async function printPage(range: object): Promise<number | undefined> {
    const path = withQuery("/logs", { agentId, sessionId: options.session, ...range });
    const { body: records } = await request<LogRecord[]>(options, "GET", path);
    records.forEach(options.json ? printJson : printRecord);
    return records.at(-1)?.id;
  }

  let after = await printPage({ limit: options.limit });
  // A mistyped id would otherwise look like a quiet agent.
  if (after === undefined && agentId) await request(options, "GET", agentPath(agentId));

  let isAway = false;
  while (options.follow) {
    try {
      after =
        (await printPage({ after: after ?? 0, limit: PAGE_LINES, wait: WAIT_SECONDS })) ?? after;
      isAway = false;
    } catch (error) {
      if (!(error instanceof UnreachableError)) throw error;
      if (!isAway) printLine(process.stderr, `Lost ${options.url}. Waiting for it.`, "yellow");
      isAway = true;
      await sleep(RETRY_MS);
    }
  }
}

function printRecord(record: LogRecord): void {
  printEntry(process.stdout, record, `${record.time} ${record.level.padEnd(5)} `);
}
