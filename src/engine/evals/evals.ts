/** Scores, and totals of them. A method that takes no principal covers every user's sessions. */
import type {
  BranchComparison,
  CostBreakdown,
  EvaluatorSummary,
  ScoreAggregate,
  ScoreRecord,
  ScoreTrend,
  ToolUsageSummary,
} from "../../protocol/evals.js";
import { orderedId } from "../../protocol/ids.js";
import type { Period, ScoreFilter, ScoreTotals } from "../../store/evals.js";
import type { Principal } from "../principal.js";
import { branchNotFound } from "../refusal.js";
import type { Services } from "../services.js";
import { MAIN_BRANCH, type Sessions } from "../sessions.js";
import { isoTime } from "../time.js";
import { isoDuration } from "./durations.js";
import { toScoreRow } from "./score-row.js";

const DEFAULT_PAGE = 100;

export class Evals {
  constructor(
    private readonly services: Services,
    private readonly sessions: Sessions,
  ) {}

  async write(
    principal: Principal,
    given: Omit<ScoreRecord, "id" | "createdAt"> & { createdAt?: number },
  ): Promise<ScoreRecord> {
    const { store, clock, metering } = this.services;
    const { sessionId, branchId, createdAt = clock.now() } = given;
    await this.sessions.requireBranch(principal, sessionId, branchId);
    const record = { id: orderedId(), ...given, createdAt: isoTime(createdAt) };
    if (await store.addScore(toScoreRow(record, metering.settings.prices))) return record;
    throw branchNotFound(sessionId, branchId);
  }

  async list(
    principal: Principal,
    {
      offset = 0,
      limit = DEFAULT_PAGE,
      ...filter
    }: ScoreFilter & { offset?: number; limit?: number },
  ): Promise<ScoreRecord[]> {
    const { sessionId, branchId = MAIN_BRANCH } = filter;
    if (sessionId !== undefined) await this.sessions.requireBranch(principal, sessionId, branchId);
    const userId = principal.isOperator ? undefined : principal.caller.id;
    return this.services.store.listScores({ ...filter, userId }, offset, limit);
  }

  async compareBranches(
    principal: Principal,
    ids: Pick<BranchComparison, "sessionId" | "branchId1" | "branchId2">,
    evaluatorNames: string[],
  ): Promise<BranchComparison> {
    const { sessionId, branchId1, branchId2 } = ids;
    const scoresOf = async (branchId: string): Promise<Record<string, ScoreAggregate>> => {
      await this.sessions.requireBranch(principal, sessionId, branchId);
      const totals = await this.services.store.sumScores({ sessionId, branchId }, "evaluatorName");
      return aggregatesFor(evaluatorNames, totals);
    };
    return {
      ...ids,
      branch1Scores: await scoresOf(branchId1),
      branch2Scores: await scoresOf(branchId2),
    };
  }

  async compareAgents(
    filter: ScoreFilter,
    agentNames: string[],
  ): Promise<Record<string, ScoreAggregate>> {
    return aggregatesFor(agentNames, await this.services.store.sumScores(filter, "agentName"));
  }

  async evaluators(period: Period): Promise<EvaluatorSummary[]> {
    const rows = await this.services.store.sumScores(period, "evaluatorName");
    return rows.map((totals) => ({
      evaluatorName: String(totals.key),
      totalCount: totals.count,
      averageScore: totals.average,
      passRate: ratesOf(totals).passRate,
      failureCount: totals.failed,
      averageJudgeDuration: isoDuration(totals.averageJudgeMs),
      averageJudgeCostUsd: totals.averageJudgeCost,
    }));
  }

  async rates(evaluatorName: string, period: Period): Promise<Rates> {
    const filter = { ...period, evaluatorName };
    const [totals] = await this.services.store.sumScores(filter, "evaluatorName");
    return ratesOf(totals);
  }

  async trend(
    evaluatorName: string,
    { from, to }: Required<Period>,
    bucketMs: number,
  ): Promise<ScoreTrend> {
    const rows = await this.services.store.sumScores({ evaluatorName, from, to }, { bucketMs });
    const buckets = rows.map((totals) => ({
      start: isoTime(from + Number(totals.key) * bucketMs),
      ...toAggregate(totals),
    }));
    return { evaluatorName, buckets };
  }

  async toolUsage(period: Period): Promise<Record<string, ToolUsageSummary>> {
    const rows = await this.services.store.sumToolCalls(period);
    return Object.fromEntries(
      rows.map(({ name, calls, denied }) => [
        name,
        { totalCalls: calls, permissionDeniedCount: denied, permissionDeniedRate: denied / calls },
      ]),
    );
  }

  async cost(period: Period): Promise<CostBreakdown> {
    const { store } = this.services;
    const [usage] = await store.sumUsage(period, []);
    const evaluators = await store.sumScores(period, "evaluatorName");
    const judge = evaluators.reduce((sum, { judgeCost }) => sum + judgeCost, 0);
    return { agent: usage?.cost ?? 0, judge };
  }
}

interface Rates {
  passRate: number;
  failureRate: number;
}

/** Of the scores that have a verdict. */
function ratesOf(totals: ScoreTotals | undefined): Rates {
  const { passed = 0, failed = 0 } = totals ?? {};
  const judged = passed + failed || 1;
  return { passRate: passed / judged, failureRate: failed / judged };
}

function toAggregate(totals: ScoreTotals | undefined): ScoreAggregate {
  const { average = 0, min = 0, max = 0, count = 0 } = totals ?? {};
  return { average, min, max, count, passRate: ratesOf(totals).passRate };
}

function aggregatesFor(names: string[], rows: ScoreTotals[]): Record<string, ScoreAggregate> {
  const byName = new Map(rows.map((totals) => [totals.key, totals]));
  return Object.fromEntries(names.map((name) => [name, toAggregate(byName.get(name))]));
}
