import type { Database, SqlValue } from "./driver.js";

export interface PageQuery {
  /** Selects `ref` and `time` from an index that is in their order. */
  sql: string;
  values: SqlValue[];
  /** Times that the index has yet to learn, by `ref`. A `null` takes the row out of the list. */
  newer: Map<number, number | null>;
  direction: "asc" | "desc";
  /** Only the rows past this one. Without a `ref`, all those of its time too. */
  after?: { time: number; ref: number | undefined };
  limit: number;
  offset: number;
}

/** One page of refs by time, as if the index were up to date. Ties go by order of creation. */
export function orderedPage(database: Database, query: PageQuery): number[] {
  const { direction, after } = query;
  const [isPast, start] = direction === "asc" ? [">", -Infinity] : ["<", Infinity];
  const place = [after?.time ?? start, after?.ref ?? start];
  const rows = database.all<{ ref: number }>(
    `WITH newer AS MATERIALIZED (SELECT value ->> 0 AS ref, value ->> 1 AS time FROM json_each(?))
     SELECT ref, time FROM (${query.sql})
     WHERE (time, ref) ${isPast} (?, ?) AND ref NOT IN (SELECT ref FROM newer)
     UNION ALL
     SELECT ref, time FROM newer WHERE (time, ref) ${isPast} (?, ?)
     ORDER BY time ${direction}, ref ${direction} LIMIT ? OFFSET ?`,
    JSON.stringify([...query.newer]),
    ...query.values,
    ...place,
    ...place,
    query.limit,
    query.offset,
  );
  return rows.map((row) => row.ref);
}
