/** Tables, sizes, JSON and progress, for the commands that list or wait. */
import { printLine } from "./terminal.js";

const SHOW_PROGRESS_AFTER_MS = 1000;
const REPEAT_PROGRESS_MS = 5000;

export function printJson(value: unknown): void {
  printLine(process.stdout, JSON.stringify(value));
}

export function printTable(rows: string[][]): void {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  for (const row of rows) {
    const cells = row.map((cell, column) => cell.padEnd(widths[column]!));
    printLine(process.stdout, cells.join("  ").trimEnd());
  }
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** Says what is going on, on standard error, for as long as `work` is slow. */
export async function withProgress<Result>(doing: string, work: Promise<Result>): Promise<Result> {
  const startedAt = performance.now();
  const report = (): void => {
    const seconds = Math.round((performance.now() - startedAt) / 1000);
    printLine(process.stderr, `${doing} (${seconds} s)`, "dim");
    timer = setTimeout(report, REPEAT_PROGRESS_MS);
  };
  let timer = setTimeout(report, SHOW_PROGRESS_AFTER_MS);
  return work.finally(() => clearTimeout(timer));
}
