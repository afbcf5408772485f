import { type ReactNode, useMemo } from "react";
import type { UsageTotals } from "../../client/index.js";
import { formatCost, formatCount } from "../lib/format.js";
import { replaceParams, useRoute } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { BarChart } from "../ui/bar-chart.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { Card, Page } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { type Period, lastDays } from "./period.js";
import { Scores } from "./scores.js";

const SPANS = [7, 30, 90];

const MEASURES = [
  { title: "Model calls", format: formatCount, of: (row: UsageTotals) => row.calls },
  {
    title: "Tokens",
    format: formatCount,
    of: (row: UsageTotals) => row.inputTokens + row.outputTokens,
  },
  { title: "Cost", format: formatCost, of: (row: UsageTotals) => row.cost },
];

export function UsagePage(): ReactNode {
  const { params } = useRoute();
  const span = SPANS.find((days) => String(days) === params.days) ?? 30;
  const period = useMemo(() => lastDays(span), [span]);
  const picker = (
    <select
      aria-label="Period"
      value={span}
      onChange={({ target }) => replaceParams({ days: target.value })}
    >
      {SPANS.map((days) => (
        <option key={days} value={days}>
          Last {days} days
        </option>
      ))}
    </select>
  );
  return (
    <Page title="Usage and scores" tools={picker}>
      <Usage period={period} />
      <Scores period={period} />
    </Page>
  );
}

function Usage({ period: { from, to, days } }: { period: Period }): ReactNode {
  const { client } = useShell();
  const loading = useLoad(
    () =>
      Promise.all([
        client.getUsage({ from, to, groupBy: ["day"] }),
        client.getUsage({ from, to, groupBy: ["agentId", "model"] }),
      ]),
    [from],
  );
  return (
    <Loaded from={loading}>
      {([byDay, byModel]) =>
        byDay.length === 0 ? (
          <Empty icon="chart" title="No model calls in this period">
            The tokens and cost of each call to a model are counted here.
          </Empty>
        ) : (
          <>
            <Charts days={days} byDay={byDay} />
            <Breakdown rows={byModel} />
            <p className="muted">
              A model costs nothing here until it has a price. Set prices with{" "}
              <code>OperatorClient.setPrices</code>.
            </p>
          </>
        )
      }
    </Loaded>
  );
}

function Charts({ days, byDay }: { days: string[]; byDay: UsageTotals[] }): ReactNode {
  return (
    <div className="tiles">
      {MEASURES.map(({ title, format, of }) => {
        const values = new Map(byDay.map((row) => [row.day, of(row)]));
        const bars = days.map((day) => ({ day, value: values.get(day) }));
        return (
          <Card key={title} title={title}>
            <p className="total">{format(byDay.reduce((sum, row) => sum + of(row), 0))}</p>
            <BarChart label={`${title} by day`} bars={bars} format={format} />
          </Card>
        );
      })}
    </div>
  );
}

function Breakdown({ rows }: { rows: UsageTotals[] }): ReactNode {
  return (
    <Table
      rows={rows}
      columns={[
        ["Agent", (row) => row.agentId],
        ["Model", (row) => <code>{row.model}</code>],
        ["Calls", (row) => row.calls.toLocaleString()],
        ["Tokens in", (row) => row.inputTokens.toLocaleString()],
        ["Tokens out", (row) => row.outputTokens.toLocaleString()],
        ["Cost", (row) => formatCost(row.cost)],
      ]}
    />
  );
}
