/** Milliseconds, or a number with a unit: `"500ms"`, `"30s"`, `"5m"`, `"2h"`, `"1d"`. */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const DURATION_ADVICE = 'must be milliseconds, or a duration such as "30s" or "5m"';

/** Undefined if it is not a duration. */
export function parseDuration(duration: unknown): number | undefined {
  if (typeof duration === "number")
    return duration >= 0 && duration < Infinity ? duration : undefined;
  const parts = typeof duration === "string" && /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(duration);
  return parts ? Number(parts[1]) * UNIT_MS[parts[2]!]! : undefined;
}
