/** The part of the store that keeps scores and tool calls. Both are deleted with their branch. */
import type { RiskAutonomyDataPoint, ScoreRecord } from "../protocol/evals.js";

/** From this time, and before that one. */
export interface Period {
  from?: number;
  to?: number;
}

/** A score, with the figures that totals are made of. `null` is left out of them. */
export interface ScoreRow {
  record: ScoreRecord;
  time: number;
  value: number | null;
  passed: boolean | null;
  judgeMs: number | null;
  judgeCost: number | null;
}

export interface ScoreFilter extends Period {
  evaluatorName?: string;
  evaluatorVersion?: string;
  sessionId?: string;
  branchId?: string;
  /** The owner of the session. */
  userId?: string;
}

/** Buckets of time are numbered from 0, at the filter's `from`. */
export type ScoreGrouping = "evaluatorName" | "agentName" | { bucketMs: number };

/** A figure that no score has is 0. */
export interface ScoreTotals {
  /** The name, or the bucket's number. */
  key: string | number;
  count: number;
  average: number;
  min: number;
  max: number;
  passed: number;
  failed: number;
  averageJudgeMs: number;
  averageJudgeCost: number;
  judgeCost: number;
}

export interface ToolCallRow {
  name: string;
  time: number;
  denied: boolean;
}

export interface ToolTotals {
  name: string;
  calls: number;
  denied: number;
}

export interface EvalsStore {
  /** Resolves `false` if the record's branch does not exist. */
  addScore(score: ScoreRow): Promise<boolean>;
  /** Oldest first. */
  listScores(filter: ScoreFilter, offset: number, limit: number): Promise<ScoreRecord[]>;
  /** One row for each group that has scores, in order of key. */
  sumScores(filter: ScoreFilter, grouping: ScoreGrouping): Promise<ScoreTotals[]>;
  /** The turns scored by evaluators with "risk" and with "autonomy" in their names, by the latest of each. */
  listRiskAndAutonomy(period: Period): Promise<RiskAutonomyDataPoint[]>;
  sumToolCalls(period: Period): Promise<ToolTotals[]>;
}
