/** SQL statements and their results as JSON, and what the server and a SQL host say to each other. */
import type { ErrorInfo } from "./errors.js";
import type { JsonObject, JsonValue } from "./json.js";
import { setOwn } from "./patch.js";

/** An integer beyond 2^53 is `{ int }` in decimal, an infinity is `{ real }`, a blob is base64. */
export type WireValue =
  null | string | number | { int: string } | { real: string } | { blob: string };

export interface Statement {
  sql: string;
  params?: WireValue[] | Record<string, WireValue>;
}

export interface StatementResult {
  /** Absent if there are no rows, or they were not asked for. */
  table?: { columns: string[]; values: WireValue[] };
  changes: number;
  lastInsertRowid: WireValue;
}

export type Row<Value = WireValue> = Record<string, Value>;

/** A table has its values row after row, which is much less to send than an object for each. */
export function rowsOf<Value = WireValue>(
  { table }: StatementResult,
  convert = (value: WireValue): Value => value as Value,
): Row<Value>[] {
  const { columns = [], values = [] } = table ?? {};
  const rows: Row<Value>[] = [];
  for (let index = 0; index < values.length;) {
    const row: JsonObject = {};
    for (const column of columns) setOwn(row, column, convert(values[index++]!) as JsonValue);
    rows.push(row as Row<Value>);
  }
  return rows;
}

export interface Migration {
  /** The file's name. */
  name: string;
  /** Without a BOM, and with line feeds. */
  sql: string;
}

export const PAGE_BYTES = 4096;

/** A page's number, from 1, and its bytes in base64. */
export type WirePage = [number: number, bytes: string];

/** The version of a cubby that has never been written to. */
export const EMPTY_CUBBY = "";

/** What a write did to a cubby's file. It has either `diff` or `pages`. */
export interface PageChange {
  /** Names the content after it. It follows from the version before and from the change. */
  version: string;
  pageCount: number;
  /** The bytes that changed, with checksums. Only the host reads it. */
  diff?: string;
  /** A checkpoint: every page that has changed since the last one, whole. */
  pages?: WirePage[];
}

/** A cache file is `<cache folder>/<group>/<name>`. Both are safe as file names. */
export interface CubbyFile {
  group: string;
  name: string;
}

interface OnVersion {
  file: CubbyFile;
  /** If the cache does not hold exactly this, the reply is `stale` and nothing has run. */
  version: string;
  /** Report any change as a checkpoint. The host also chooses to, when diffs have piled up. */
  checkpoint?: boolean;
}

export type SqlRequest =
  | (OnVersion & {
      kind: "run";
      /** More than one run as a transaction. */
      statements: Statement[];
      wantsRows: boolean;
      /** If a statement could write, the reply is `wouldWrite` and nothing has run. */
      readOnly?: boolean;
    })
  /** Applies all of them, or none. */
  | (OnVersion & { kind: "migrate"; migrations: Migration[] })
  /**
   * Rebuilds a cache in steps: `first` starts from nothing, checkpointed `pages` and then `diffs`
   * are applied in order, and `last` completes it.
   */
  | {
      kind: "load";
      file: CubbyFile;
      first?: boolean;
      pages?: WirePage[];
      diffs?: string[];
      last?: { version: string; pageCount: number };
    }
  /** Closes and deletes a group's files. */
  | { kind: "discard"; group: string };

export type SqlReply =
  /** An error can come with a change: in `exec`, `INSERT OR FAIL` keeps its earlier rows. */
  | { status: "done"; results?: StatementResult[]; error?: ErrorInfo; change?: PageChange }
  /** Also for a step of a `load` whose earlier steps were lost with a host. */
  | { status: "stale" }
  | { status: "wouldWrite" };

export interface SqlLimits {
  /** The size of one cubby. */
  cubbyBytes: number;
  /** The rows of one call, as JSON. */
  queryResultBytes: number;
  /** How long one call may run. A migration gets twelve times as long. */
  queryTimeoutMs: number;
}

/** Runs one agent's SQL. Requests for one file must be made one after another. */
export interface SqlHost {
  /** Never rejects. A request that kills the host gets an error; its neighbours run again. */
  request(request: SqlRequest): Promise<SqlReply>;
  /** Sends what is queued now, instead of at the end of this pass of the event loop. */
  flush(): void;
  /** Closes the files cleanly, so that they can be used again. */
  close(): Promise<void>;
  /** Stops at once, as a crash would. Requests in hand never settle. */
  kill(): void;
}

export interface SqlHosts {
  start(limits: SqlLimits): SqlHost;
  /** Deletes the closed cache files of a group. */
  removeCache(group: string): Promise<void>;
}
