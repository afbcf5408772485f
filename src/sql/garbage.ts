/**
 * The drivers free a prepared statement only when it is garbage collected, and one of them keeps a
 * closed connection's files open until then. V8 sees none of that weight, so it is counted here.
 */
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const COLLECT_AT_BYTES = 32 * 2 ** 20;
/** Set so that no more than 64 closed connections hold files. */
const CONNECTION_BYTES = COLLECT_AT_BYTES / 64;
const STATEMENT_BYTES = 2048;
const BYTES_PER_SQL_CHARACTER = 16;

let garbageBytes = 0;
let collect: (() => void) | undefined;

export function noteClosedConnection(): void {
  garbageBytes += CONNECTION_BYTES;
}

export function noteDroppedStatement(sql: string): void {
  garbageBytes += STATEMENT_BYTES + BYTES_PER_SQL_CHARACTER * sql.length;
}

/** Says whether it collected. The drivers then clean up in the next pass of the event loop. */
export function collectGarbageIfDue(): boolean {
  if (garbageBytes < COLLECT_AT_BYTES) return false;
  garbageBytes = 0;
  if (!collect) {
    setFlagsFromString("--expose-gc");
    collect = runInNewContext("gc") as () => void;
  }
  collect();
  return true;
}
