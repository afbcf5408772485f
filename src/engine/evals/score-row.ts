/** Reduces a score to the figures that totals are made of. */
import type { EvaluationMetric, ScoreRecord } from "../../protocol/evals.js";
import type { Price } from "../../protocol/usage.js";
import type { ScoreRow } from "../../store/evals.js";
import { durationMs } from "./durations.js";

const MILLION = 1e6;

export function toScoreRow(record: ScoreRecord, prices: Record<string, Price>): ScoreRow {
  const metrics = Object.values(record.result.metrics ?? {});
  const numbers = metrics.flatMap(({ value }) =>
    typeof value === "number" || typeof value === "boolean" ? Number(value) : [],
  );
  const verdicts = metrics.flatMap((metric) => verdictOf(metric) ?? []);
  return {
    record,
    time: Date.parse(record.createdAt),
    value: numbers.length > 0 ? numbers.reduce((a, b) => a + b) / numbers.length : null,
    passed: verdicts.length > 0 ? verdicts.every(Boolean) : null,
    judgeMs: record.judgeDuration === undefined ? null : durationMs(record.judgeDuration),
    judgeCost: judgeCostOf(record, prices),
  };
}

function verdictOf({ value, interpretation }: EvaluationMetric): boolean | undefined {
  if (interpretation === undefined) return typeof value === "boolean" ? value : undefined;
  if (interpretation === "Passing") return true;
  return interpretation === "Failing" ? false : undefined;
}

function judgeCostOf(record: ScoreRecord, prices: Record<string, Price>): number | null {
  const { judgeModelId = "", judgeUsage } = record;
  if (!judgeUsage || !Object.hasOwn(prices, judgeModelId)) return null;
  const { input, output } = prices[judgeModelId]!;
  const { inputTokenCount = 0, outputTokenCount = 0 } = judgeUsage;
  return (inputTokenCount * input + outputTokenCount * output) / MILLION;
}
