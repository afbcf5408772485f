import type { ReactNode } from "react";
import type { EvaluatorSummary } from "../../client/index.js";
import { formatPercent, plural } from "../lib/format.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { BarChart } from "../ui/bar-chart.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { Card } from "../ui/page.js";
import type { Period } from "./period.js";

const formatScore = (score: number): string => score.toFixed(2);

export function Scores({ period }: { period: Period }): ReactNode {
  const { client } = useShell();
  const loading = useLoad(() => client.getEvaluatorSummary(period.from, period.to), [period]);
  return (
    <Loaded from={loading}>
      {(evaluators) =>
        evaluators.length === 0 ? (
          <Empty icon="check" title="No scores in this period">
            Score a turn with <code>client.writeScore</code>, and its evaluator gets a chart here.
          </Empty>
        ) : (
          <>
            <h2>Average scores</h2>
            <div className="tiles">
              {evaluators.map((summary) => (
                <Evaluator key={summary.evaluatorName} summary={summary} period={period} />
              ))}
            </div>
          </>
        )
      }
    </Loaded>
  );
}

function Evaluator({ summary, period }: { summary: EvaluatorSummary; period: Period }): ReactNode {
  const { evaluatorName: name, averageScore, passRate, failureCount, totalCount } = summary;
  const { client } = useShell();
  const trend = useLoad(() => client.getTrend(name, period.from, period.to, "PT24H"), [period]);
  return (
    <Card title={name}>
      <p className="total">
        {formatScore(averageScore)}{" "}
        <span className="muted">
          from {plural(totalCount, "score")}
          {passRate + failureCount > 0 && `, ${formatPercent(passRate)} passing`}
        </span>
      </p>
      <Loaded from={trend}>
        {({ buckets }) => {
          const values = new Map(
            buckets.map(({ start, average }) => [start.slice(0, 10), average]),
          );
          const bars = period.days.map((day) => ({ day, value: values.get(day) }));
          return <BarChart label={`${name} by day`} bars={bars} format={formatScore} />;
        }}
      </Loaded>
    </Card>
  );
}
