/** One row for each model call. */
import type {
  Spending,
  UsageDimension,
  UsageFilter,
  UsageRecord,
  UsageTotals,
} from "../../protocol/usage.js";
import { type Database, quote, unquote } from "./driver.js";

const COLUMNS: Record<UsageDimension, string> = {
  agentId: "agent_id",
  userId: "user_id",
  sessionId: "session_id",
  model: "model",
  day: "date(time / 1000, 'unixepoch')",
};

/** The columns that change when a call ends, in the order of `changingValues`. */
const CHANGING = [
  "input_tokens",
  "output_tokens",
  "cost",
  "estimated",
  "charged_tokens",
  "charged_cost",
  "record",
];

const FILTERS = ["agentId", "userId", "sessionId", "model"] as const;

export function spentSince(database: Database, userId: string, since: number): Spending {
  const sql = `SELECT total(charged_tokens) AS tokens, total(charged_cost) AS cost
               FROM usage WHERE user_id = ? AND time >= ?`;
  return { ...database.get<Spending>(sql, quote(userId), since)! };
}

export function addUsage(database: Database, record: UsageRecord): void {
  const { id, time, agentId, userId, sessionId, model } = record;
  database.run(
    `INSERT INTO usage (id, time, agent_id, user_id, session_id, model, ${CHANGING.join(", ")})
     VALUES (?, ?, ?, ?, ?, ?, ${CHANGING.map(() => "?").join(", ")})`,
    id,
    time,
    ...[agentId, userId, sessionId, model].map(quote),
    ...changingValues(record),
  );
}

export function updateUsage(database: Database, record: UsageRecord): void {
  const assignments = CHANGING.map((column) => `${column} = ?`).join(", ");
  database.run(
    `UPDATE usage SET ${assignments} WHERE id = ?`,
    ...changingValues(record),
    record.id,
  );
}

export function listUsage(
  database: Database,
  filter: UsageFilter,
  offset: number,
  limit: number,
): UsageRecord[] {
  const [where, values] = conditionsOf(filter);
  const sql = `SELECT record FROM usage WHERE ${where} ORDER BY time DESC, ref DESC LIMIT ? OFFSET ?`;
  const rows = database.all<{ record: string }>(sql, ...values, limit, offset);
  return rows.map(({ record }) => JSON.parse(record) as UsageRecord);
}

export function sumUsage(
  database: Database,
  filter: UsageFilter,
  dimensions: UsageDimension[],
): UsageTotals[] {
  const [where, values] = conditionsOf(filter);
  const groups = dimensions.map((dimension) => COLUMNS[dimension]).join(", ");
  const rows = database.all<UsageTotals>(
    `SELECT ${dimensions.map((dimension) => `${COLUMNS[dimension]} AS ${dimension}, `).join("")}
       count(*) AS calls, total(estimated) AS estimatedCalls, total(input_tokens) AS inputTokens,
       total(output_tokens) AS outputTokens, total(cost) AS cost
     FROM usage WHERE ${where} ${groups && `GROUP BY ${groups} ORDER BY ${groups}`}`,
    ...values,
  );
  return rows.map((row) => {
    const names = dimensions
      .filter((name) => name !== "day")
      .map((name) => [name, unquote(row[name]!)] as const);
    return { ...row, ...Object.fromEntries(names) };
  });
}

function changingValues(record: UsageRecord): (string | number | null)[] {
  const { inputTokens, outputTokens, cost, estimated, charged } = record;
  return [
    inputTokens,
    outputTokens,
    cost,
    Number(estimated),
    charged.tokens,
    charged.cost,
    JSON.stringify(record),
  ];
}

function conditionsOf(filter: UsageFilter): [where: string, values: (string | number)[]] {
  const { from = 0, to = Number.MAX_SAFE_INTEGER } = filter;
  const given = FILTERS.filter((name) => filter[name] !== undefined);
  const conditions = ["time >= ?", "time < ?", ...given.map((name) => `${COLUMNS[name]} = ?`)];
  return [conditions.join(" AND "), [from, to, ...given.map((name) => quote(filter[name]!))]];
}
