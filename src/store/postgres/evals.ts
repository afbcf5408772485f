/** One row for each score and each tool call. Totals are computed here, without reading records. */
import type { RiskAutonomyDataPoint, ScoreRecord } from "../../protocol/evals.js";
import type {
  Period,
  ScoreFilter,
  ScoreGrouping,
  ScoreRow,
  ScoreTotals,
  ToolTotals,
} from "../evals.js";
import { quote, unquote } from "../names.js";
import { refOfKey } from "./branches.js";
import type { Query } from "./database.js";
import { byGivenRow, given, joinSql, sql, type Sql } from "./sql.js";

const COLUMNS = { evaluatorName: sql`evaluator`, agentName: sql`agent` };
const CONDITIONS = {
  evaluatorName: (name: string) => sql`evaluator = ${name}`,
  evaluatorVersion: (version: string) => sql`version = ${version}`,
  sessionId: (id: string) => sql`branch IN (SELECT ref FROM branches WHERE session_id = ${id})`,
  branchId: (id: string) => sql`(SELECT id FROM branches WHERE ref = branch) = ${id}`,
  userId: (id: string) => sql`(
    SELECT user_id FROM branches JOIN sessions ON sessions.ref = session
    WHERE branches.ref = branch) = ${id}`,
};

const SCORE = {
  session_id: "text",
  branch_id: "text",
  turn: "int8",
  time: "float8",
  evaluator: "text",
  version: "text",
  agent: "text",
  value: "float8",
  passed: "bool",
  judge_ms: "float8",
  judge_cost: "float8",
  record: "text",
} as const;

export async function addScores(query: Query, scores: ScoreRow[]): Promise<boolean[]> {
  const rows = scores.map(({ record, time, value, passed, judgeMs, judgeCost }) => ({
    session_id: quote(record.sessionId),
    branch_id: quote(record.branchId),
    turn: record.turnIndex,
    time,
    evaluator: quote(record.evaluatorName),
    version: quote(record.evaluatorVersion),
    agent: quote(record.agentName),
    value,
    passed,
    judge_ms: judgeMs,
    judge_cost: judgeCost,
    record: JSON.stringify(record),
  }));
  const columns = sql`
    branch, turn, time, evaluator, version, agent, value, passed, judge_ms, judge_cost, record`;
  const added = await query<{ n: number }>(sql`
    WITH placed AS (
      SELECT * FROM ${given(SCORE, rows)}, LATERAL (
        SELECT ref AS branch FROM branches
        WHERE session_id = given.session_id AND id = given.branch_id FOR KEY SHARE) AS found),
    added AS (INSERT INTO scores (${columns}) SELECT ${columns} FROM placed)
    SELECT n FROM placed`);
  return byGivenRow(scores.length, added).map((found) => found.length > 0);
}

export async function listScores(
  query: Query,
  filter: ScoreFilter,
  offset: number,
  limit: number,
): Promise<ScoreRecord[]> {
  const rows = await query<{ record: string }>(sql`
    SELECT record FROM scores WHERE ${conditionsOf(filter)}
    ORDER BY time, ref LIMIT ${limit} OFFSET ${offset}`);
  return rows.map(toRecord);
}

export async function readBranchScores(
  query: Query,
  key: string,
  offset: number,
  limit: number,
): Promise<ScoreRecord[]> {
  const rows = await query<{ record: string }>(sql`
    SELECT record FROM scores WHERE branch = ${refOfKey(key)}
    ORDER BY ref LIMIT ${limit} OFFSET ${offset}`);
  return rows.map(toRecord);
}

export async function sumScores(
  query: Query,
  filter: ScoreFilter,
  grouping: ScoreGrouping,
): Promise<ScoreTotals[]> {
  const key =
    typeof grouping === "string"
      ? COLUMNS[grouping]
      : sql`trunc((time - ${filter.from ?? 0}) / ${grouping.bucketMs})::int8`;
  const rows = await query<ScoreTotals>(sql`
    SELECT ${key} AS key, count(*) AS count, coalesce(avg(value), 0) AS average,
      coalesce(min(value), 0) AS min, coalesce(max(value), 0) AS max,
      count(*) FILTER (WHERE passed) AS passed, count(*) FILTER (WHERE NOT passed) AS failed,
      coalesce(avg(judge_ms), 0) AS "averageJudgeMs",
      coalesce(avg(judge_cost), 0) AS "averageJudgeCost",
      coalesce(sum(judge_cost), 0) AS "judgeCost"
    FROM scores WHERE ${conditionsOf(filter)} GROUP BY key ORDER BY key`);
  return rows.map((row) => (typeof row.key === "string" ? { ...row, key: unquote(row.key) } : row));
}

export async function listRiskAndAutonomy(
  query: Query,
  period: Period,
): Promise<RiskAutonomyDataPoint[]> {
  const latest = (word: string): Sql => sql`(
    SELECT DISTINCT ON (branch, turn) branch, turn, value, record, time FROM scores
    WHERE ${conditionsOf(period)} AND evaluator ILIKE ${`%${word}%`} AND value IS NOT NULL
    ORDER BY branch, turn, time DESC, ref DESC)`;
  const rows = await query<{ record: string; riskScore: number; autonomyScore: number }>(sql`
    SELECT risk.record, risk.value AS "riskScore", autonomy.value AS "autonomyScore"
    FROM ${latest("risk")} AS risk JOIN ${latest("autonomy")} AS autonomy USING (branch, turn)
    ORDER BY risk.time, branch, turn`);
  return rows.map((row) => {
    const { sessionId, branchId, turnIndex, agentName, createdAt } = toRecord(row);
    const { riskScore, autonomyScore } = row;
    return { sessionId, branchId, turnIndex, agentName, riskScore, autonomyScore, createdAt };
  });
}

export async function sumToolCalls(query: Query, period: Period): Promise<ToolTotals[]> {
  const rows = await query<ToolTotals>(sql`
    SELECT name, count(*) AS calls, count(*) FILTER (WHERE denied) AS denied
    FROM tool_calls WHERE ${conditionsOf(period)} GROUP BY name ORDER BY name`);
  return rows.map((row) => ({ ...row, name: unquote(row.name) }));
}

function toRecord({ record }: { record: string }): ScoreRecord {
  return JSON.parse(record) as ScoreRecord;
}

function conditionsOf(filter: ScoreFilter): Sql {
  const names = Object.keys(CONDITIONS) as (keyof typeof CONDITIONS)[];
  const matches = names
    .filter((name) => filter[name] !== undefined)
    .map((name) => CONDITIONS[name](quote(filter[name]!)));
  const { from = Number.MIN_SAFE_INTEGER, to = Number.MAX_SAFE_INTEGER } = filter;
  return joinSql([sql`time >= ${from} AND time < ${to}`, ...matches], " AND ");
}
