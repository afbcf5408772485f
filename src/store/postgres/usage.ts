/** One row for each model call. */
import type {
  Spending,
  UsageDimension,
  UsageFilter,
  UsageRecord,
  UsageTotals,
} from "../../protocol/usage.js";
import { quote, unquote } from "../names.js";
import type { Database, Query } from "./database.js";
import { arrayOf, given, joinSql, raw, sql, type RowOf, type Sql } from "./sql.js";

export interface Reservation {
  userId: string;
  since: number | undefined;
  decide(spent: Spending): UsageRecord;
}

/** A refusal is one caller's, and must not fail the others in its statement. */
export type Decision = { record: UsageRecord } | { error: unknown };

const COLUMNS: Record<UsageDimension, string> = {
  agentId: "agent_id",
  userId: "user_id",
  sessionId: "session_id",
  model: "model",
  day: "to_char(to_timestamp(floor(time / 1000)) AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
};

const FILTERS = ["agentId", "userId", "sessionId", "model"] as const;

const ROW = {
  id: "text",
  time: "float8",
  agent_id: "text",
  user_id: "text",
  session_id: "text",
  model: "text",
  input_tokens: "float8",
  output_tokens: "float8",
  cost: "float8",
  estimated: "bool",
  charged_tokens: "float8",
  charged_cost: "float8",
  record: "text",
} as const;
const ROW_NAMES = raw(Object.keys(ROW).join(", "));

export function reserveUsage(database: Database, reservations: Reservation[]): Promise<Decision[]> {
  const budgeted = reservations.filter(({ since }) => since !== undefined);
  if (budgeted.length === 0) return decideAndAdd(database.query, reservations, new Map());
  return database.transaction(async (query) =>
    decideAndAdd(query, reservations, await lockSpending(query, budgeted)),
  );
}

/** What each user has spent, by the time that it is counted from. */
type SpendingByUser = Map<string, Map<number, Spending>>;

async function lockSpending(query: Query, budgeted: Reservation[]): Promise<SpendingByUser> {
  const spending: SpendingByUser = new Map();
  const wanted: { user_id: string; since: number }[] = [];
  for (const { userId, since } of budgeted) {
    const periods = spending.get(userId) ?? new Map<number, Spending>();
    if (!periods.has(since!)) wanted.push({ user_id: quote(userId), since: since! });
    spending.set(userId, periods.set(since!, { tokens: 0, cost: 0 }));
  }
  const users = arrayOf("text", [...spending.keys()].sort().map(quote));
  await query(sql`
    SELECT count(pg_advisory_xact_lock(hashtextextended('dormer.usage' || id, 0)))
    FROM unnest(${users}) AS id`);
  const rows = await query<Spending & (typeof wanted)[number]>(sql`
    SELECT user_id, since, spent.* FROM ${given({ user_id: "text", since: "float8" }, wanted)},
    LATERAL (
      SELECT coalesce(sum(charged_tokens), 0) AS tokens, coalesce(sum(charged_cost), 0) AS cost
      FROM (
        SELECT charged_tokens, charged_cost FROM usage
        WHERE user_id = given.user_id AND time >= since ORDER BY user_id, time) AS charges) AS spent`);
  for (const { user_id, since, tokens, cost } of rows) {
    spending.get(unquote(user_id))!.set(since, { tokens, cost });
  }
  return spending;
}

async function decideAndAdd(
  query: Query,
  reservations: Reservation[],
  spending: SpendingByUser,
): Promise<Decision[]> {
  const decisions = reservations.map((reservation) => decide(reservation, spending));
  const rows = decisions.flatMap((decision) =>
    "record" in decision ? toRow(decision.record) : [],
  );
  await query(sql`INSERT INTO usage (${ROW_NAMES}) SELECT ${ROW_NAMES} FROM ${given(ROW, rows)}`);
  return decisions;
}

/** Adds its charge to `spending`, for the reservations after it. */
function decide(reservation: Reservation, spending: SpendingByUser): Decision {
  const { userId, since } = reservation;
  const periods = spending.get(userId);
  try {
    const spent = since === undefined ? { tokens: 0, cost: 0 } : { ...periods!.get(since)! };
    const record = reservation.decide(spent);
    for (const [start, total] of periods ?? []) {
      if (record.time < start) continue;
      total.tokens += record.charged.tokens;
      total.cost += record.charged.cost;
    }
    return { record };
  } catch (error) {
    return { error };
  }
}

export async function updateUsage(query: Query, records: UsageRecord[]): Promise<void[]> {
  const latest = new Map(records.map((record) => [record.id, toRow(record)]));
  await query(sql`
    UPDATE usage SET input_tokens = given.input_tokens, output_tokens = given.output_tokens,
      cost = given.cost, estimated = given.estimated, charged_tokens = given.charged_tokens,
      charged_cost = given.charged_cost, record = given.record
    FROM ${given(ROW, [...latest.values()])} WHERE usage.id = ANY(ARRAY[given.id])`);
  return [];
}

export async function listUsage(
  query: Query,
  filter: UsageFilter,
  offset: number,
  limit: number,
): Promise<UsageRecord[]> {
  const rows = await query<{ record: string }>(sql`
    SELECT record FROM usage WHERE ${conditionsOf(filter)}
    ORDER BY time DESC, ref DESC LIMIT ${limit} OFFSET ${offset}`);
  return rows.map(({ record }) => JSON.parse(record) as UsageRecord);
}

export async function sumUsage(
  query: Query,
  filter: UsageFilter,
  dimensions: UsageDimension[],
): Promise<UsageTotals[]> {
  const groups = dimensions.map((dimension) => COLUMNS[dimension]).join(", ");
  const named = dimensions.map((dimension) => `${COLUMNS[dimension]} AS "${dimension}", `);
  const rows = await query<UsageTotals>(sql`
    SELECT ${raw(named.join(""))} count(*) AS calls,
      count(*) FILTER (WHERE estimated) AS "estimatedCalls",
      coalesce(sum(input_tokens), 0) AS "inputTokens",
      coalesce(sum(output_tokens), 0) AS "outputTokens", coalesce(sum(cost), 0) AS cost
    FROM usage WHERE ${conditionsOf(filter)}
    ${raw(groups && `GROUP BY ${groups} ORDER BY ${groups}`)}`);
  const quoted = new Set(dimensions.filter((name) => name !== "day"));
  for (const row of rows) for (const name of quoted) row[name] = unquote(row[name]!);
  return rows;
}

function toRow(record: UsageRecord): RowOf<typeof ROW> {
  return {
    id: record.id,
    time: record.time,
    agent_id: quote(record.agentId),
    user_id: quote(record.userId),
    session_id: quote(record.sessionId),
    model: quote(record.model),
    input_tokens: record.inputTokens,
    output_tokens: record.outputTokens,
    cost: record.cost,
    estimated: record.estimated,
    charged_tokens: record.charged.tokens,
    charged_cost: record.charged.cost,
    record: JSON.stringify(record),
  };
}

function conditionsOf(filter: UsageFilter): Sql {
  const { from = 0, to = Number.MAX_SAFE_INTEGER } = filter;
  const names = FILTERS.filter((name) => filter[name] !== undefined);
  const matches = names.map((name) => sql`${raw(COLUMNS[name])} = ${quote(filter[name]!)}`);
  return joinSql([sql`time >= ${from} AND time < ${to}`, ...matches], " AND ");
}
