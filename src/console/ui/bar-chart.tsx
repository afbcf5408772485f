import type { ReactNode } from "react";

interface BarChartProps {
  label: string;
  /** A day without a value has no bar. */
  bars: { day: string; value: number | undefined }[];
  format: (value: number) => string;
}

export function BarChart({ label, bars, format }: BarChartProps): ReactNode {
  const top = Math.max(0, ...bars.map(({ value = 0 }) => value));
  return (
    <figure className="chart" aria-label={label}>
      <span className="muted">{format(top)}</span>
      <div className="chart-bars">
        {bars.map(({ day, value }) => {
          const text = `${day}: ${value === undefined ? "none" : format(value)}`;
          const height = `${top && (100 * Math.max(0, value ?? 0)) / top}%`;
          return (
            <div key={day} role="img" title={text} aria-label={text}>
              {value !== undefined && <div style={{ height }} />}
            </div>
          );
        })}
      </div>
      <figcaption className="muted">
        <span>{bars[0]?.day}</span>
        <span>{bars.at(-1)?.day}</span>
      </figcaption>
    </figure>
  );
}
