const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
});
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hour12: false });

export const formatCount = (count: number): string => COMPACT.format(count);
export const formatDate = (time: string): string => DATE_AND_TIME.format(new Date(time));
export const formatTime = (time: string): string => TIME.format(new Date(time));
export const formatPercent = (share: number): string => `${Math.round(share * 100)}%`;

export function formatCost(dollars: number): string {
  return `$${dollars.toFixed(dollars > 0 && dollars < 1 ? 4 : 2)}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** One line of JSON, cut to fit a row. */
export function preview(value: unknown, maxChars = 160): string {
  const text = JSON.stringify(value) ?? "";
  return text.length > maxChars ? `${text.slice(0, maxChars)}…` : text;
}
