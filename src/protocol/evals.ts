/** Scores given to turns, and what is computed from them. Times and durations are ISO 8601. */
import type { Usage } from "./events.js";

export interface EvaluationMetric {
  value?: unknown;
  reason?: string;
  interpretation?: "Unknown" | "Inconclusive" | "Passing" | "Failing";
}

export interface EvaluationResult {
  metrics?: Record<string, EvaluationMetric>;
  diagnostics?: string[];
  metadata?: Record<string, unknown>;
}

export interface ScoreRecord {
  id: string;
  evaluatorName: string;
  evaluatorVersion: string;
  source: "Live" | "Test" | "Retroactive" | "Human";
  sessionId: string;
  branchId: string;
  turnIndex: number;
  agentName: string;
  modelId?: string;
  turnUsage?: Usage;
  turnDuration: string;
  judgeModelId?: string;
  judgeUsage?: Usage;
  judgeDuration?: string;
  samplingRate: number;
  policy: "MustAlwaysPass" | "TrackTrend";
  createdAt: string;
  result: EvaluationResult;
}

type Essential = "evaluatorName" | "sessionId" | "branchId" | "turnIndex" | "agentName" | "result";

/** The other fields have defaults. */
export type NewScore = Pick<ScoreRecord, Essential> & Partial<Omit<ScoreRecord, "id">>;

export interface ScoreAggregate {
  average: number;
  min: number;
  max: number;
  count: number;
  passRate: number;
}

export interface EvaluatorSummary {
  evaluatorName: string;
  totalCount: number;
  averageScore: number;
  passRate: number;
  failureCount: number;
  averageJudgeDuration: string;
  averageJudgeCostUsd: number;
}

export interface RiskAutonomyDataPoint {
  sessionId: string;
  branchId: string;
  turnIndex: number;
  agentName: string;
  riskScore: number;
  autonomyScore: number;
  createdAt: string;
}

export interface ScoreTrend {
  evaluatorName: string;
  buckets: (ScoreAggregate & { start: string })[];
}

export interface PassRateResult {
  evaluatorName: string;
  passRate: number;
}

export interface FailureRateResult {
  evaluatorName: string;
  failureRate: number;
}

export interface BranchComparison {
  sessionId: string;
  branchId1: string;
  branchId2: string;
  branch1Scores: Record<string, ScoreAggregate>;
  branch2Scores: Record<string, ScoreAggregate>;
}

export interface ToolUsageSummary {
  totalCalls: number;
  permissionDeniedCount: number;
  permissionDeniedRate: number;
}

/** In dollars. */
export interface CostBreakdown {
  /** The model calls that agents made. */
  agent: number;
  /** The `judgeUsage` of scores. */
  judge: number;
}
