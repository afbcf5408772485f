/** Durations in scores. Events spell them as clock times, so a score may too. */
const ISO = /^P(?!$)(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$/;
const CLOCK = /^(?:(\d+)\.)?(\d\d):(\d\d):(\d\d(?:\.\d+)?)$/;
const UNIT_MS = [86_400_000, 3_600_000, 60_000, 1000];

/** `NaN` if it is neither like `P1DT2H3M4.5S` nor like `1.02:03:04.5`. */
export function durationMs(text: string): number {
  const match = ISO.exec(text) ?? CLOCK.exec(text);
  if (!match) return NaN;
  return UNIT_MS.reduce((sum, unit, index) => sum + unit * Number(match[index + 1] ?? 0), 0);
}

export function isoDuration(ms: number): string {
  return `PT${Math.round(ms) / 1000}S`;
}
