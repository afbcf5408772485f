const DAY_MS = 86_400_000;

let lastTime = NaN;
let lastText = "";

/** Remembers its last answer: formatting is slow, and a busy server asks many times a millisecond. */
export function isoTime(time: number): string {
  if (time !== lastTime) {
    lastTime = time;
    lastText = new Date(time).toISOString();
  }
  return lastText;
}

/** The protocol's form of a duration: `[days.]hh:mm:ss.fff`. */
export function durationText(ms: number): string {
  if (ms < 1000) return `00:00:00.${String(Math.max(0, ms)).padStart(3, "0")}`;
  const days = Math.floor(ms / DAY_MS);
  return (days > 0 ? `${days}.` : "") + new Date(ms).toISOString().slice(11, 23);
}
