/** One row for each score and each tool call. Totals are computed here, without reading records. */
import type { RiskAutonomyDataPoint, ScoreRecord } from "../../protocol/evals.js";
import type {
  Period,
  ScoreFilter,
  ScoreGrouping,
  ScoreRow,
  ScoreTotals,
  ToolCallRow,
  ToolTotals,
} from "../evals.js";
import { type Database, type SqlValue, quote, unquote } from "./driver.js";

const COLUMNS = { evaluatorName: "evaluator", agentName: "agent" };
const CONDITIONS = {
  evaluatorName: "evaluator = ?",
  evaluatorVersion: "version = ?",
  sessionId:
    "branch IN (SELECT b.ref FROM sessions s JOIN branches b ON b.session = s.ref WHERE s.id = ?)",
  branchId: "(SELECT id FROM branches WHERE ref = branch) = ?",
  userId:
    "(SELECT user_id FROM branches b JOIN sessions s ON s.ref = b.session WHERE b.ref = branch) = ?",
};

export function addScore(database: Database, branchRef: number, score: ScoreRow): void {
  const { record, time, value, passed, judgeMs, judgeCost } = score;
  database.run(
    `INSERT INTO scores (branch, turn, time, evaluator, version, agent, value, passed, judge_ms,
       judge_cost, record) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    branchRef,
    record.turnIndex,
    time,
    ...[record.evaluatorName, record.evaluatorVersion, record.agentName].map(quote),
    value,
    passed === null ? null : Number(passed),
    judgeMs,
    judgeCost,
    JSON.stringify(record),
  );
}

export function listScores(
  database: Database,
  filter: ScoreFilter,
  offset: number,
  limit: number,
): ScoreRecord[] {
  const [where, values] = conditionsOf(filter);
  const sql = `SELECT record FROM scores WHERE ${where} ORDER BY time, ref LIMIT ? OFFSET ?`;
  return database.all<{ record: string }>(sql, ...values, limit, offset).map(toRecord);
}

export function sumScores(
  database: Database,
  filter: ScoreFilter,
  grouping: ScoreGrouping,
): ScoreTotals[] {
  const [where, values] = conditionsOf(filter);
  const [key, keyValues] =
    typeof grouping === "string"
      ? [COLUMNS[grouping], []]
      : ["CAST((time - ?) / ? AS INTEGER)", [filter.from ?? 0, grouping.bucketMs]];
  const rows = database.all<ScoreTotals>(
    `SELECT ${key} AS key, count(*) AS count, ifnull(avg(value), 0) AS average,
       ifnull(min(value), 0) AS min, ifnull(max(value), 0) AS max,
       total(passed) AS passed, total(NOT passed) AS failed,
       ifnull(avg(judge_ms), 0) AS averageJudgeMs, ifnull(avg(judge_cost), 0) AS averageJudgeCost,
       total(judge_cost) AS judgeCost
     FROM scores WHERE ${where} GROUP BY key ORDER BY key`,
    ...keyValues,
    ...values,
  );
  return rows.map((row) => (typeof row.key === "string" ? { ...row, key: unquote(row.key) } : row));
}

export function listRiskAndAutonomy(database: Database, period: Period): RiskAutonomyDataPoint[] {
  const [where, values] = conditionsOf(period);
  // With max(), SQLite takes the other columns from the row that has the maximum.
  const latest = (word: string): string =>
    `SELECT branch, turn, value, record, max(time) AS time FROM scores
     WHERE ${where} AND evaluator LIKE '%${word}%' AND value IS NOT NULL GROUP BY branch, turn`;
  const rows = database.all<{ record: string; riskScore: number; autonomyScore: number }>(
    `SELECT risk.record, risk.value AS riskScore, autonomy.value AS autonomyScore
     FROM (${latest("risk")}) risk JOIN (${latest("autonomy")}) autonomy USING (branch, turn)
     ORDER BY risk.time`,
    ...values,
    ...values,
  );
  return rows.map((row) => {
    const { sessionId, branchId, turnIndex, agentName, createdAt } = toRecord(row);
    const { riskScore, autonomyScore } = row;
    return { sessionId, branchId, turnIndex, agentName, riskScore, autonomyScore, createdAt };
  });
}

export function addToolCall(database: Database, branchRef: number, call: ToolCallRow): void {
  const sql = "INSERT INTO tool_calls (branch, time, name, denied) VALUES (?, ?, ?, ?)";
  database.run(sql, branchRef, call.time, quote(call.name), Number(call.denied));
}

export function sumToolCalls(database: Database, period: Period): ToolTotals[] {
  const [where, values] = conditionsOf(period);
  const rows = database.all<ToolTotals>(
    `SELECT name, count(*) AS calls, total(denied) AS denied
     FROM tool_calls WHERE ${where} GROUP BY name ORDER BY name`,
    ...values,
  );
  return rows.map((row) => ({ ...row, name: unquote(row.name) }));
}

function toRecord({ record }: { record: string }): ScoreRecord {
  return JSON.parse(record) as ScoreRecord;
}

function conditionsOf(filter: ScoreFilter): [where: string, values: SqlValue[]] {
  const names = Object.keys(CONDITIONS) as (keyof typeof CONDITIONS)[];
  const given = names.filter((name) => filter[name] !== undefined);
  const { from = Number.MIN_SAFE_INTEGER, to = Number.MAX_SAFE_INTEGER } = filter;
  return [
    [...given.map((name) => CONDITIONS[name]), "time >= ?", "time < ?"].join(" AND "),
    [...given.map((name) => quote(filter[name]!)), from, to],
  ];
}
