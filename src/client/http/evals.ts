/** The methods of `AgentHttpApi` for scores. `from` and `to` are ISO 8601 times. */
import type {
  BranchComparison,
  CostBreakdown,
  EvaluatorSummary,
  FailureRateResult,
  NewScore,
  PassRateResult,
  RiskAutonomyDataPoint,
  ScoreAggregate,
  ScoreRecord,
  ScoreTrend,
  ToolUsageSummary,
} from "../../protocol/evals.js";
import type { Http } from "./http.js";
import { segment } from "./paths.js";

export interface ScorePage {
  offset?: number;
  /** 100 by default, and 1,000 at most. */
  limit?: number;
}

export abstract class EvalsApi {
  protected abstract readonly http: Http;

  async writeScore(record: NewScore): Promise<ScoreRecord> {
    return this.http.send("POST", "/evals/scores", record);
  }

  async getScores(
    evaluatorName: string,
    from?: string,
    to?: string,
    page?: ScorePage,
  ): Promise<ScoreRecord[]> {
    return this.#get("scores", { evaluatorName, from, to, ...page });
  }

  async getScoresByBranch(
    sessionId: string,
    branchId?: string,
    page?: ScorePage,
  ): Promise<ScoreRecord[]> {
    return this.#get("scores/by-branch", { sessionId, branchId, ...page });
  }

  async getScoresByVersion(
    evaluatorName: string,
    version: string,
    page?: ScorePage,
  ): Promise<ScoreRecord[]> {
    return this.#get("scores/by-version", { evaluatorName, version, ...page });
  }

  async getEvaluatorSummary(from?: string, to?: string): Promise<EvaluatorSummary[]> {
    return this.#get("evaluators", { from, to });
  }

  async getRiskAutonomyDistribution(from?: string, to?: string): Promise<RiskAutonomyDataPoint[]> {
    return this.#get("risk-autonomy", { from, to });
  }

  /** `bucketSize` is an ISO 8601 duration, by default `PT1H`. */
  async getTrend(
    evaluatorName: string,
    from: string,
    to: string,
    bucketSize?: string,
  ): Promise<ScoreTrend> {
    return this.#get(named("trend", evaluatorName), { from, to, bucketSize });
  }

  async getPassRate(evaluatorName: string, from?: string, to?: string): Promise<PassRateResult> {
    return this.#get(named("pass-rate", evaluatorName), { from, to });
  }

  async getFailureRate(
    evaluatorName: string,
    from?: string,
    to?: string,
  ): Promise<FailureRateResult> {
    return this.#get(named("failure-rate", evaluatorName), { from, to });
  }

  async getAgentComparison(
    evaluatorName: string,
    agentNames: string[],
    from?: string,
    to?: string,
  ): Promise<Record<string, ScoreAggregate>> {
    const query = { agentNames: agentNames.join(","), from, to };
    return this.#get(named("agent-comparison", evaluatorName), query);
  }

  async getBranchComparison(
    sessionId: string,
    branchId1: string,
    branchId2: string,
    evaluatorNames: string[],
  ): Promise<BranchComparison> {
    const query = { sessionId, branchId1, branchId2, evaluatorNames: evaluatorNames.join(",") };
    return this.#get("branch-comparison", query);
  }

  async getToolUsage(from?: string, to?: string): Promise<Record<string, ToolUsageSummary>> {
    return this.#get("tool-usage", { from, to });
  }

  async getCost(from?: string, to?: string): Promise<CostBreakdown> {
    return this.#get("cost", { from, to });
  }

  #get<T>(path: string, query: object): Promise<T> {
    return this.http.get(`/evals/${path}`, query);
  }
}

function named(path: string, evaluatorName: string): string {
  return path + segment("evaluatorName", evaluatorName);
}
