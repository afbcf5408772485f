import type { Database, SqlValue } from "./driver.js";

export interface PageQuery {
  /** Selects `ref` and `time` from an index that is in their order. */
  sql: string;
  values: SqlValue[];
  /** Times that the index has yet to learn, by `ref`. A `null` takes the row out of the list. */
  newer: Map<number, number | null>;
  direction: "asc" | "desc";
  limit: number;
  offset: number;
}

/** One page of refs by time, as if the index were up to date. Ties go by order of creation. */
export function orderedPage(database: Database, query: PageQuery): number[] {
  const rows = database.all<{ ref: number }>(
    `WITH newer AS MATERIALIZED (SELECT value ->> 0 AS ref, value ->> 1 AS time FROM json_each(?))
     SELECT ref, time FROM (${query.sql}) WHERE ref NOT IN (SELECT ref FROM newer)
     UNION ALL
     SELECT ref, time FROM newer WHERE time IS NOT NULL
     ORDER BY time ${query.direction}, ref ${query.direction} LIMIT ? OFFSET ?`,
    JSON.stringify([...query.newer]),
    ...query.values,
    query.limit,
    query.offset,
  );
  return rows.map((row) => row.ref);
}
