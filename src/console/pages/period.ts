const DAY_MS = 86_400_000;

/** Whole days in UTC, as the server counts them, ending with today. */
export interface Period {
  from: string;
  to: string;
  days: string[];
}

export function lastDays(count: number): Period {
  const end = (Math.floor(Date.now() / DAY_MS) + 1) * DAY_MS;
  const startOf = (day: number): string => new Date(end - (count - day) * DAY_MS).toISOString();
  const days = Array.from({ length: count }, (_, day) => startOf(day).slice(0, 10));
  return { from: startOf(0), to: startOf(count), days };
}
